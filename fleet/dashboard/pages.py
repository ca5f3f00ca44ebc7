"""The dashboard's pages."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, abort, render_template, request

from fleet.dashboard import chartlet, filters
from fleet.dashboard.history import latest_alerts, latest_trips
from fleet.dashboard.timeline import timeline
from fleet.dashboard.totals import Catch, Totals
from fleet.dashboard.vessels import list_vessels, vessel_names
from fleet.listing import FATES, Selection
from fleet.store import Store
from haulcam.clock import to_datetime
from haulcam.frequencies import by_species
from haulcam.web.charts import Column, Palette
from haulcam.web.site import whole_number

TRIPS_A_PAGE, ALERTS_A_PAGE, CHARTED_HAULS, RECENT_DAYS = 5, 50, 40, 30


def pages(store: Store, totals: Totals) -> Blueprint:
    site = Blueprint("pages", __name__)
    site.add_app_template_global(query_with)

    @site.get("/")
    def fleet() -> str:
        catch = totals.current()
        with store.transaction() as connection:
            vessels = list_vessels(connection, catch)
            alerts = latest_alerts(connection, Selection(), "", 0, 3)
        today = datetime.now(UTC).date()
        recent = catch.where(Selection(since=today - timedelta(RECENT_DAYS - 1), until=today))
        sought = request.args.get("find", "").strip().casefold()
        return render_template(
            "fleet.html",
            vessels=vessels,
            shown=[one for one in vessels if sought in f"{one.name} {one.unit}".casefold()],
            names={one.unit: one.name for one in vessels},
            alerts=alerts,
            today=sum((Counter(one.today) for one in vessels), Counter()),
            recent_days=RECENT_DAYS,
            **_charted(catch, recent),
        )

    @site.get("/catch")
    def catch() -> str:
        whole = totals.current()
        chosen = whole.where(filters.selection())
        with store.transaction() as connection:
            names = vessel_names(connection)
        return render_template(
            "catch.html",
            names=names,
            by_vessel=chosen.by("unit"),
            by_fate=chosen.by_species("fate"),
            size_tree=by_species(totals.sizes(filters.selection())),
            **_charted(whole, chosen),
        )

    @site.get("/vessels/<unit>")
    def vessel(unit: str) -> str:
        whole, selection, page = totals.current(), filters.selection(unit), _page()
        with store.transaction() as connection:
            if not (found := list_vessels(connection, whole, unit)):
                abort(404, "No such vessel has been heard from.")
            trips = latest_trips(connection, selection, page * TRIPS_A_PAGE, TRIPS_A_PAGE + 1)
            alerts = latest_alerts(connection, selection, "", 0, 5)
        hauls = [haul for trip in reversed(trips[:TRIPS_A_PAGE]) for haul in trip.hauls]
        per_haul = [
            Column(
                f"{to_datetime(haul.started_ms):%d %b}".lstrip("0"),
                _chosen_counts(haul.summary.counts, selection),
                f"{to_datetime(haul.started_ms):%d %b %Y, %H:%M}",
            )
            for haul in hauls[-CHARTED_HAULS:]
        ]
        return render_template(
            "vessel.html",
            vessel=found[0],
            names={unit: found[0].name},
            trips=trips[:TRIPS_A_PAGE],
            page=page,
            more=len(trips) > TRIPS_A_PAGE,
            per_haul=per_haul,
            size_tree=by_species(totals.sizes(selection)),
            alerts=alerts,
            **_charted(whole, whole.where(selection)),
        )

    @site.get("/alerts")
    def alerts() -> str:
        selection, kind, page = filters.selection(), filters.alert_kind(), _page()
        with store.transaction() as connection:
            names = vessel_names(connection)
            rows = latest_alerts(
                connection, selection, kind, page * ALERTS_A_PAGE, ALERTS_A_PAGE + 1
            )
        more = len(rows) > ALERTS_A_PAGE
        return render_template(
            "alerts.html", names=names, alerts=rows[:ALERTS_A_PAGE], page=page, more=more
        )

    return site


def query_with(**changes: object) -> str:
    """This request's filters, changed, for a link."""
    values = {**request.args.to_dict(), "page": None, **changes}
    return "?" + urlencode({name: value for name, value in values.items() if value})


def _page() -> int:
    return whole_number("page", 0, 100_000)


def _charted(whole: Catch, chosen: Catch) -> dict[str, Any]:
    everything, by_area = list(whole.by("species")), chosen.by("area")
    grain, columns = timeline(chosen.by_species("day"))
    return {
        "all_species": everything,
        "fates": FATES,
        "palette": Palette(everything),
        "by_species": chosen.by("species"),
        "grain": grain,
        "over_time": columns,
        "map": chartlet.draw(by_area),
        "unplaced": by_area.get("", 0),
    }


def _chosen_counts(counts: dict[str, dict[str, int]], selection: Selection) -> dict[str, int]:
    return {
        species: fates.get(selection.fate, 0) if selection.fate else sum(fates.values())
        for species, fates in counts.items()
        if selection.species in (None, species)
    }
