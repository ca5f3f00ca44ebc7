"""A unit whose ledger and live state a test writes, and its deck page."""

from contextlib import contextmanager

import msgspec
import numpy as np

from device.deck.board import Board
from device.deck.service import deck_site
from device.framing import with_box
from device.pictures import encode_jpeg
from haulcam.clock import system_clock
from haulcam.edits import change_settings
from haulcam.live import LIVE, Health, Live, share
from haulcam.records import Animal
from haulcam.unit import Unit
from haulcam.web.server import LOOPBACK, listen, serving, url_of
from sync.ledger import Ledger

MARKUP = '<img src=x onerror="alert(1)">'
JPEG = encode_jpeg(np.full((90, 160, 3), 120, np.uint8))


class Boat:
    def __init__(self, folder):
        self.unit = Unit.create(folder)
        (folder / "run").mkdir()
        self.ledger, self.board = Ledger(self.unit.ledger_path), Board(self.unit)
        self.site = deck_site(self.board)
        self.client = self.site.test_client()
        self._pictures = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.board.close()
        self.ledger.close()

    def set(self, **changes):
        change_settings(self.unit, changes)

    def catch(self, species="crab", fate="unknown"):
        self._pictures += 1
        name = f"000001-test/{self._pictures}.jpg"
        path = self.unit.pictures_folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(with_box(JPEG, (0.1, 0.2, 0.9, 0.6)))
        return self.ledger.settle(name, Animal(species, 0.9, fate, "model-1"), name)

    def report(self, in_view=(), **health):
        """As the counter does, and dated ahead so that a slow test never finds it stale."""
        stamp = system_clock().earlier_by(-3600)
        live = Live(stamp, Health(counting=True, **health), ["crab", "lobster"], list(in_view))
        share(self.unit.runtime_folder / LIVE, msgspec.json.encode(live))

    @contextmanager
    def served(self, port=0):
        listener = listen(LOOPBACK, port)
        with serving(self.site, [listener]):
            yield url_of(listener)
