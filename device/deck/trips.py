"""Past trips, and their downloads."""

from functools import partial

from flask import Blueprint, abort, render_template

from device.deck.archive import write_csv, write_zip, zipped
from device.deck.board import Board
from device.deck.lessons import lesson_files
from haulcam.clock import to_iso
from haulcam.frequencies import by_species, leaves
from haulcam.web.download import Download
from haulcam.web.site import whole_number

A_PAGE = 5


def trip_pages(board: Board) -> Blueprint:
    site = Blueprint("trips", __name__)

    @site.get("/trips")
    def trips() -> str:
        page = whole_number("page", 0, 100_000)
        with board.looking():
            ledger = board.ledger
            found = ledger.summaries("trip", (page + 1) * A_PAGE + 1)[::-1][page * A_PAGE :]
            return render_template(
                "trips.html",
                trips=[(trip, ledger.hauls_of(trip.id)) for trip in found[:A_PAGE]],
                current=ledger.under_way().trip,
                palette=board.palette(*found),
                page=page,
                more=len(found) > A_PAGE,
            )

    @site.get("/trips/<name>.<any(csv, zip):kind>")
    def download(name: str, kind: str) -> Download:
        with board.looking():
            trip = board.ledger.summary(name)
        if not trip or trip.period != "trip" or not (times := trip.times()):
            abort(404, "There is no such trip.")
        day = to_iso(times[0])[:10] if times[2] else "undated"
        write = write_csv if kind == "csv" else write_zip
        return Download(f"trip-{day}-{name}.{kind}", partial(write, board.unit, trip))

    @site.get("/trips/<name>/sizes")
    def sizes(name: str) -> str:
        with board.looking():
            if not (hauls := board.ledger.hauls_of(name)):
                abort(404, "There is no such trip.")
            tree = by_species(leaf for haul in hauls for leaf in leaves(haul.sizes))
            return render_template("trip_sizes.html", trip=board.ledger.summary(name), tree=tree)

    @site.get("/corrections.zip")
    def corrections() -> Download:
        with board.looking():
            files = lesson_files(board.unit, board.classes)
        return Download(f"corrections-{board.unit.id}.zip", partial(zipped, files))

    return site
