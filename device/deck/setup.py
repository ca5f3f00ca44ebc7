"""Setting the unit up: the live picture, the zones, and how finely position is shared."""

from typing import get_args
from urllib.parse import quote

import msgspec
from flask import Blueprint, Response, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from device.deck.board import Board
from haulcam import __version__, bundle
from haulcam.areas import Sharing
from haulcam.edits import UNSET, change_settings
from haulcam.live import ask_for_preview, read_live
from haulcam.settings import Polygon, Section
from haulcam.species import plain_name

MOST_IGNORED = 20


class Drawing(Section, frozen=True):
    kept: Polygon | None
    returned: Polygon | None
    ignore: list[Polygon]


def setup_pages(board: Board) -> Blueprint:
    site, unit = Blueprint("setup", __name__), board.unit

    @site.get("/setup")
    def setup() -> str:
        with board.looking():
            counting = board.settings.counting
            drawing = Drawing(counting.kept, counting.returned, counting.ignore)
            return render_template(
                "setup.html",
                drawing=msgspec.json.encode(drawing).decode(),
                software=__version__,
                seen={plain_name(name) for name in board.classes},
                plain_name=plain_name,
            )

    @site.get("/api/preview")
    def preview() -> ResponseReturnValue:
        """The counter makes pictures only while they are asked for."""
        live = read_live(unit)
        if not live.health.counting or not (jpeg := ask_for_preview(unit)):
            return "", 204
        in_view = quote(msgspec.json.encode(live.in_view))  # a header holds only ASCII
        return Response(jpeg, mimetype="image/jpeg", headers={"X-In-View": in_view})

    @site.post("/api/zones")
    def zones() -> ResponseReturnValue:
        from device.zones import Zones  # loads OpenCV, so only when it is needed

        try:
            drawing = msgspec.json.decode(request.get_data(), type=Drawing)
        except ValueError as error:
            abort(400, f"These are not zones: {error}")
        if len(drawing.ignore) > MOST_IGNORED:
            abort(400, f"At most {MOST_IGNORED} areas can be ignored.")
        drawn = msgspec.structs.asdict(drawing)
        counting = replace(unit.read_settings().counting, **drawn)
        # Whatever the counter would refuse must never reach its settings.
        Zones(counting, counting.profile or bundle.load(unit.model_path()).manifest.profile)
        change_settings(unit, {"counting": {key: value or UNSET for key, value in drawn.items()}})
        return "", 204

    @site.post("/sharing")
    def sharing() -> ResponseReturnValue:
        if (share := request.form.get("share")) not in get_args(Sharing):
            abort(400, f"share must be one of {', '.join(get_args(Sharing))}")
        with board.looking():
            if share != unit.read_settings().position.share:
                change_settings(unit, {"position": {"share": share}})
                # Until the counter next writes, the ledger would go on using the finer area.
                board.ledger.locate(None)
        return redirect("/setup#sharing", 303)

    return site
