"""The holes that a unit has found in a net."""

from flask import Blueprint, render_template

from device.deck.board import Board
from haulcam.web.site import whole_number
from sync.browsing import NEWEST, latest_findings

A_PAGE = 24


def finding_pages(board: Board) -> Blueprint:
    site = Blueprint("findings", __name__)

    @site.get("/net")
    def findings() -> str:
        with board.looking():
            before = whole_number("before", NEWEST, NEWEST)
            found = latest_findings(board.ledger.database, A_PAGE + 1, before)
            return render_template("net.html", findings=found[:A_PAGE], more=found[A_PAGE:])

    return site
