"""The animals one by one: their pictures, and correcting them."""

from typing import get_args

from flask import Blueprint, abort, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue

from device.deck.board import Board
from haulcam.records import Fate
from haulcam.species import plain_name
from haulcam.web.site import whole_number
from sync.browsing import NEWEST, find_animal, latest_animals

A_PAGE = 48
LONGEST_NAME = 60
PICTURE_CACHE_S = 86400


def animal_pages(board: Board) -> Blueprint:
    site = Blueprint("animals", __name__)

    @site.get("/animals")
    def animals() -> str:
        with board.looking():
            before = whole_number("before", NEWEST, NEWEST)
            found = latest_animals(board.ledger.database, A_PAGE + 1, before)
            return render_template("animals.html", animals=found[:A_PAGE], more=found[A_PAGE:])

    @site.route("/animals/<stream>-<int(max=2147483647):number>", methods=["GET", "POST"])
    def animal(stream: str, number: int) -> ResponseReturnValue:
        with board.looking():
            if not (found := find_animal(board.ledger.database, stream, number)):
                abort(404, "There is no such animal.")
            species = board.species(board.ledger.summary(found.record.trip))
            if request.method != "POST":
                return render_template("animal.html", animal=found, species=species)
            strike, fate = request.form.get("strike", ""), chosen_fate()
            if strike not in ("", "false", "double", "undo"):
                abort(400, "strike must be false, double or undo")
            board.ledger.correct(
                stream,
                number,
                species=None if strike or (fate and not _typed()) else chosen_species(species),
                fate=fate,
                struck=strike in ("false", "double"),
                double=strike == "double",
            )
            board.alerts()
        return redirect("/animals" if request.args.get("from") == "animals" else "/", 303)

    @site.get("/pictures/<path:name>")
    def picture(name: str) -> ResponseReturnValue:
        return send_from_directory(
            board.unit.pictures_folder.absolute(), name, max_age=PICTURE_CACHE_S
        )

    return site


def chosen_species(known: list[str]) -> str:
    """The form's species. A phone's capital letter must not make a second kind of cod."""
    name = _typed()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        abort(400, f"Name the species, in up to {LONGEST_NAME} letters.")
    alike = (one for one in known if plain_name(one) == plain_name(name))
    return name if name in known else next(alike, name.lower())


def chosen_fate() -> Fate | None:
    fates: dict[str, Fate] = {fate: fate for fate in get_args(Fate)}
    if (given := request.form.get("fate", "")) and given not in fates:
        abort(400, f"fate must be one of {', '.join(fates)}")
    return fates.get(given)


def _typed() -> str:
    return " ".join(request.form.get("species", "").split())
