"""What a request's query string asks for."""

from datetime import date

from flask import abort, request

from fleet.listing import FATES, Selection
from haulcam.records import BYCATCH, NET_DAMAGE


def selection(unit: str = "") -> Selection:
    since, until = _day("since"), _day("until")
    if since and until and since > until:
        abort(400, "The first day is after the last.")
    unit = unit or request.args.get("unit", "")
    species = request.args.get("species") or None
    return Selection((unit,) if unit else (), since, until, species, choice("fate", FATES) or None)


def alert_kind() -> str:
    return choice("kind", (BYCATCH, NET_DAMAGE, "unit"))


def choice(name: str, choices: tuple[str, ...]) -> str:
    """Empty if it is not given."""
    if (value := request.args.get(name, "")) and value not in choices:
        abort(400, f"{name} must be one of {', '.join(choices)}")
    return value


def _day(name: str) -> date | None:
    text = request.args.get(name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        abort(400, f"{name} must be a day such as 2026-05-01")
