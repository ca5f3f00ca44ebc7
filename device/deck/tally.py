"""The tally, and what is done at the hauler: starting and ending, pots, a missed animal."""

from collections import deque

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from device.deck.animals import chosen_fate, chosen_species
from device.deck.board import Board
from haulcam.records import MAX_POTS, Animal, Period
from haulcam.web.site import whole_number
from sync.browsing import latest_animals

LATEST = 6


def tally_pages(board: Board) -> Blueprint:
    site = Blueprint("tally", __name__)
    added: deque[str] = deque(maxlen=200)

    def figures() -> dict[str, object]:
        tally = board.tally()
        lately, columns = board.rate()
        return {
            "tally": tally,
            "species": board.species(tally.trip),
            "palette": board.palette(tally.trip),
            "lately": lately,
            "columns": columns,
            "animals": latest_animals(board.ledger.database, LATEST),
        }

    @site.get("/")
    def tally() -> str:
        with board.looking():
            return render_template("tally.html", **figures())

    @site.get("/api/news")
    def news() -> ResponseReturnValue:
        """A page asks several times a second, and is nearly always told that there is none."""
        with board.looking():
            if (version := board.version()) == request.args.get("after"):
                return "", 204
            whole = request.args.get("of") == "/"
            parts = render_template("news.html", **(figures() if whole else {"tally": None}))
        return parts, {"X-Version": version}

    @site.post("/<any(haul, trip):period>/<any(start, end):event>")
    def mark(period: Period, event: str) -> ResponseReturnValue:
        with board.looking():
            place = board.ledger.under_way()
            current = place.haul if period == "haul" else place.trip
            # A second tap, or a page that is out of date, must not cut a haul in two.
            if event == "start" and not current:
                board.ledger.start(period)
            elif event == "end" and current and request.form.get("id", current) == current:
                board.ledger.end(period)
        return redirect("/trips" if period == "trip" else "/", 303)

    @site.route("/hauls/<name>", methods=["GET", "POST"])
    def haul(name: str) -> ResponseReturnValue:
        with board.looking():
            summary = board.ledger.summary(name)
            if not summary or summary.period != "haul":
                abort(404, "There is no such haul.")
            if request.method != "POST":
                trip = board.ledger.summary(summary.trip)
                return render_template("haul.html", haul=summary, palette=board.palette(trip))
            if (pots := whole_number("pots", 0, MAX_POTS)) != (summary.pots or 0):
                board.ledger.set_pots(name, pots)
            current = board.tally().haul
        return redirect("/" if current and current.id == name else "/trips", 303)

    @site.route("/add", methods=["GET", "POST"])
    def add() -> ResponseReturnValue:
        with board.looking():
            tally = board.tally()
            species = board.species(tally.trip)
            if request.method != "POST":
                name = request.args.get(
                    "haul", tally.haul.id if tally.haul and tally.at_sea else ""
                )
                return render_template("add.html", species=species, haul=name)
            animal = Animal(chosen_species(species), 1.0, chosen_fate() or "unknown")
            # A form that is sent twice adds one animal.
            if not (key := request.form.get("key", "")[:64]) or key not in added:
                if name := request.form.get("haul", ""):
                    board.ledger.add_missed(name, animal)
                else:
                    board.ledger.append(animal)
                added.append(key)
                board.alerts()
        return redirect("/", 303)

    return site
