"""Writing many rows at once, in each database's own best way."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

Row = dict[str, Any]


def insert_missing(connection: Connection, table: Table, rows: list[Row]) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
        connection.execute(insert(table).on_conflict_do_nothing(), rows)


def update_by_id(connection: Connection, table: Table, rows: dict[Any, Row]) -> None:
    if rows:
        statement = table.update().where(table.c.id == sql.bindparam("row_id"))
        connection.execute(statement, [{"row_id": key, **row} for key, row in rows.items()])


def append(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Add rows that give the table's first columns, in order. Several times faster than Core."""
    if not rows:
        return
    names = table.columns.keys()[: len(rows[0])]
    target = f"{table.name} ({', '.join(names)})"
    if connection.dialect.name == "sqlite":
        places = ", ".join("?" * len(names))
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({places})", list(rows))
        return
    driver: Any = connection.connection.driver_connection
    statement, failure = f"COPY {target} FROM STDIN", connection.dialect.loaded_dbapi.Error
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except failure as error:
        raise sql.exc.DBAPIError.instance(statement, None, error, failure) from error
