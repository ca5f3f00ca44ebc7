"""Daily catches as the columns of a chart: days, weeks, months or years, whichever fit."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from haulcam.web.charts import Column

FEWEST_DAYS = 7


class Grain(NamedTuple):
    name: str
    most_days: int
    start_of: Callable[[date], date]
    label: str
    note: str


GRAINS = (
    Grain("day", 62, lambda day: day, "%d %b", "%a %d %b %Y"),
    Grain("week", 434, lambda day: day - timedelta(day.weekday()), "%d %b", "Week of %d %b %Y"),
    Grain("month", 1830, lambda day: day.replace(day=1), "%b %Y", "%B %Y"),
)
YEARS = Grain("year", 0, lambda day: date(day.year, 1, 1), "%Y", "%Y")


def timeline(daily: dict[str, dict[str, int]]) -> tuple[str, list[Column]]:
    """The name of the grain, and the columns. A spell with no catch keeps its place."""
    days = {date.fromisoformat(day): counts for day, counts in daily.items()}
    if not days:
        return "day", []
    last = max(days)
    span = max((last - min(days)).days + 1, FEWEST_DAYS)
    grain = next((grain for grain in GRAINS if span <= grain.most_days), YEARS)
    # One unit with no idea of the date must not bring fifty empty years.
    every_day = days if grain is YEARS else (last - timedelta(back) for back in range(span))
    sums: dict[date, Counter[str]] = {grain.start_of(day): Counter() for day in every_day}
    for day, counts in days.items():
        sums[grain.start_of(day)].update(counts)
    return grain.name, [
        Column(start.strftime(grain.label).lstrip("0"), sums[start], start.strftime(grain.note))
        for start in sorted(sums)
    ]
