"""Calibrating from the phone: lay the board in a few places, and tap once for each."""

import threading
import time
from math import inf
from typing import TYPE_CHECKING

import msgspec
from flask import Blueprint, Response, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from device.deck.board import Board
from haulcam.edits import UNSET, change_settings
from haulcam.errors import HaulcamError
from haulcam.live import ask_for_still
from haulcam.settings import Calibration
from haulcam.web.download import Download

if TYPE_CHECKING:
    from device.calibration.fit import Fit
    from device.calibration.views import Views

FORGET_S = 1800.0
"""The camera may have been moved since an attempt that was left unfinished."""


class Attempt:
    """The places of the board so far. OpenCV is loaded only when there is one."""

    def __init__(self) -> None:
        self.views: Views | None = None
        self.fit: Fit | None = None
        self.line_mm = ""
        self.trouble = ""
        self.touched_s = -inf

    def add(self, jpeg: bytes, line_mm: str) -> None:
        from device.calibration.board import check_line
        from device.calibration.fit import fit_board
        from device.calibration.views import NO_BOARD, Views
        from device.pictures import decode_picture

        self.line_mm, self.touched_s = line_mm, time.monotonic()
        try:
            width_mm = float(line_mm)
        except ValueError:
            width_mm = 0
        check_line(width_mm)
        views = self.views = self.views or Views()
        if not (seen := views.look(decode_picture(jpeg, "the picture"), "the picture")):
            raise HaulcamError(NO_BOARD)
        views.add(seen)
        self.fit = None  # the last fit must not be saved if this one is refused
        self.fit = fit_board(views.corners, views.size, width_mm)


def calibration_pages(board: Board) -> Blueprint:
    site, unit = Blueprint("calibration", __name__), board.unit
    lock, attempt = threading.Lock(), Attempt()

    def current() -> Attempt:
        nonlocal attempt
        if time.monotonic() - attempt.touched_s > FORGET_S:
            attempt = Attempt()
        return attempt

    def store(calibration: Calibration | None) -> ResponseReturnValue:
        change_settings(unit, {"calibration": msgspec.to_builtins(calibration or UNSET)})
        attempt.touched_s = -inf
        return redirect("/setup#sizes", 303)

    @site.get("/calibrate")
    def page() -> str:
        with lock, board.looking():
            return render_template("calibrate.html", attempt=current())

    @site.post("/calibrate/<any(add, again, save, remove):deed>")
    def act(deed: str) -> ResponseReturnValue:
        with lock:
            now = current()
            if deed == "remove":
                return store(None)
            if deed == "save":
                return store(now.fit.calibration if now.fit else abort(400, "Add the board first."))
            now.trouble, now.touched_s = "", time.monotonic() if deed == "add" else -inf
            if deed == "add":
                try:
                    now.add(ask_for_still(unit), request.form.get("line_mm", "")[:20])
                except HaulcamError as error:
                    now.trouble = str(error)
        return redirect("/calibrate", 303)

    @site.get("/calibrate/board.pdf")
    def sheet() -> Download:
        from device.calibration.board import sheet_as_pdf

        return Download("board.pdf", lambda out: out.writelines([sheet_as_pdf()]))

    @site.get("/calibrate/picture.jpg")
    def picture() -> Response:
        """For `haulcam calibrate` on a laptop."""
        with lock:
            return Response(ask_for_still(unit), mimetype="image/jpeg")

    return site
