"""The shore's database: SQLite in its folder, or PostgreSQL by URL."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sql
from sqlalchemy import Connection, Engine

from fleet import tables
from fleet.rows import insert_missing
from haulcam.errors import HaulcamError
from haulcam.files import write_atomically
from sync.receiver import StoreError

SQLITE_FILE = "fleet.db"
URL_FILE = "database.url"
MIGRATION_LOCK = 0x6861756C


class Store:
    """Threads may share one. It brings the database up to date when it is opened."""

    def __init__(self, url: sql.URL) -> None:
        self.name = url.database if url.drivername == "sqlite" else _without_secrets(url)
        self._engine = _sqlite(url) if url.drivername == "sqlite" else _postgresql(url)
        try:
            self._migrate()
        except HaulcamError:
            self.close()
            raise

    @classmethod
    def open(cls, folder: Path, url: str | None = None, *, create: bool = False) -> Self:
        """The folder's store. With `create`, `url` is remembered there for later commands."""
        remembered = folder / URL_FILE
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if url is None and remembered.exists():
            return cls(_parse(remembered.read_text("utf-8", "replace")))
        if url is None:
            if not create and not (folder / SQLITE_FILE).exists():
                raise HaulcamError(f"{folder} holds no fleet; `haulcam fleet serve` starts one")
            return cls(sql.URL.create("sqlite", database=str(folder / SQLITE_FILE)))
        store = cls(_parse(url))
        if create:
            write_atomically(remembered, url.encode(), 0o600)
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A snapshot to read; with `write`, a transaction that is durable when the block ends."""
        try:
            with self._engine.connect() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif not write:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except (sql.exc.DataError, sql.exc.IntegrityError):
            raise  # the fault of what was being written
        except sql.exc.DBAPIError as error:
            raise StoreError(f"{self.name}: {str(error.orig).splitlines()[0]}") from error

    def share_group(self) -> str:
        """The name under which receivers share a subscription.

        It is secret because Mosquitto lets any client join a group, and then drops that client's
        share of the messages if it may not read them.
        """
        query = sql.select(tables.shore.c.value).where(tables.shore.c.name == "group")
        with self.transaction(write=True) as connection:
            row = {"name": "group", "value": secrets.token_hex(12)}
            insert_missing(connection, tables.shore, [row])
            return str(connection.scalar(query))

    def _migrate(self) -> None:
        with self.transaction() as connection:
            if sql.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sql.text("SELECT version_num FROM alembic_version"))
                if found == tables.REVISION:
                    return
        # Alembic is slow to import, and seldom needed.
        from alembic import command, config, util

        with self.transaction(write=True) as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            plan = config.Config(attributes={"connection": connection})
            plan.set_main_option("script_location", "fleet:migrations")
            try:
                command.upgrade(plan, "head")
            except util.CommandError as error:
                raise HaulcamError(f"{self.name}: this database needs a newer haulcam") from error


def _parse(text: str) -> sql.URL:
    refusal = HaulcamError("a database is written postgresql://USER[:PASSWORD]@HOST[:PORT]/NAME")
    try:
        url = sql.make_url(text.strip())
    except (sql.exc.ArgumentError, ValueError) as error:
        raise refusal from error
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    return url.set(drivername="postgresql+psycopg")


def _without_secrets(url: sql.URL) -> str:
    return f"postgresql://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''}"


def _postgresql(url: sql.URL) -> Engine:
    return sql.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10})


def _sqlite(url: sql.URL) -> Engine:
    engine = sql.create_engine(url, connect_args={"timeout": 30, "isolation_level": None})

    @sql.event.listens_for(engine, "connect")
    def prepare(connection: Any, record: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # a receipt is a promise

    return engine
