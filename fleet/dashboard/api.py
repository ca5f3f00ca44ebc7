"""The read-only JSON API, and the exports. docs/fleet-manager.md describes them."""

import codecs
from pathlib import Path
from typing import IO, Any

import msgspec
from flask import Blueprint, Response, abort

from fleet.dashboard import filters
from fleet.dashboard.history import latest_alerts, latest_hauls
from fleet.dashboard.totals import Totals
from fleet.dashboard.vessels import list_vessels, vessel_names
from fleet.exports import WRITERS
from fleet.listing import LISTINGS
from fleet.store import Store
from haulcam.clock import to_iso
from haulcam.frequencies import by_species
from haulcam.species import SpeciesCodes
from haulcam.web.download import Download
from haulcam.web.site import SIMULATED_PREFIX, whole_number
from sync.notices import Author, describe_summary

USUAL_ROWS, MOST_ROWS = 100, 1000


def api(store: Store, totals: Totals, folder: Path) -> Blueprint:
    site = Blueprint("api", __name__, url_prefix="/api/v1")

    @site.get("/vessels")
    def vessels() -> Response:
        catch = totals.current()
        with store.transaction() as connection:
            found = list_vessels(connection, catch)
        return _json(
            [
                {
                    "unit": one.unit,
                    "vessel": one.name,
                    "simulated": one.unit.startswith(SIMULATED_PREFIX),
                    "heard": one.heard_ms and to_iso(one.heard_ms),
                    "online": one.online,
                    "backlog": one.backlog,
                    "today": one.today,
                    "health": one.report,
                }
                for one in found
            ]
        )

    @site.get("/catch")
    def catch() -> Response:
        field = filters.choice("by", ("day", "unit", "area", "fate")) or "day"
        groups = totals.current().where(filters.selection()).by_species(field)
        return _json([{field: name, "counts": counts} for name, counts in groups.items()])

    @site.get("/sizes")
    def sizes() -> Response:
        totals.catch_up()
        return _json(by_species(totals.sizes(filters.selection())))

    @site.get("/hauls")
    def hauls() -> Response:
        with store.transaction() as connection:
            names = vessel_names(connection)
            found = latest_hauls(connection, filters.selection(), *_window())
        return _json(
            [describe_summary(Author(haul.unit, names[haul.unit]), haul.summary) for haul in found]
        )

    @site.get("/alerts")
    def alerts() -> Response:
        with store.transaction() as connection:
            names = vessel_names(connection)
            rows = latest_alerts(connection, filters.selection(), filters.alert_kind(), *_window())
        return _json(
            [
                {
                    "unit": row.unit,
                    "vessel": names[row.unit],
                    "id": row.record,
                    "code": row.code,
                    "text": row.text,
                    "time": to_iso(row.time_ms),
                    "time_trusted": row.trusted,
                    "received": to_iso(row.received_ms),
                }
                for row in rows
            ]
        )

    @site.get("/export/<any(animal, haul, length):per>s.<kind>")
    def export(per: str, kind: str) -> Download:
        if kind not in WRITERS:
            abort(404, f"An export's name ends in one of {', '.join(WRITERS)}.")
        selection, codes = filters.selection(), SpeciesCodes(folder / "species.toml")
        with store.transaction() as connection:
            selection.of_units(connection)  # refuse an unknown one while a refusal can be sent

        def write(out: IO[bytes]) -> None:
            if kind == "csv":
                out.write(codecs.BOM_UTF8)
            with store.transaction() as connection:
                WRITERS[kind](LISTINGS[per](connection, selection, codes), out)

        return Download(f"haulcam-{per}s.{kind}", write)

    return site


def _window() -> tuple[int, int]:
    return whole_number("offset", 0), whole_number("limit", USUAL_ROWS, MOST_ROWS)


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")
