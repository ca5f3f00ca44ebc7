"""Cut the power while a unit counts and while it updates, and see what is left.

    python -m benchmarks.power_cuts        (as root: it mounts loop devices)

The unit lives on an ext4 image. At a cut the process is frozen and the image is copied, so the
copy lacks whatever was only in the page cache; the unit then starts again from the copy. The video
goes on from the frame of the cut, so an animal that was on the table is still there.
"""

import logging
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import click
import cv2

from device.cards import history
from device.cards.making import Contents, make_card
from device.cards.stick import apply_stick
from device.daemon.service import Service
from device.frame import RgbFrame
from device.selftest import check_model
from device.simulator.scripts import table
from haulcam import bundle, keys
from haulcam.clock import Stamp
from haulcam.edits import change_settings
from haulcam.options import print_json
from haulcam.records import Alert, Animal
from haulcam.unit import Unit
from sync.ledger import Ledger
from tests.appliance.units import variant
from trainer.count_scores import matched_visits
from trainer.truth import Visit

FORK = multiprocessing.get_context("fork")
MOST_SYNCS = 14
"""An update makes about this many calls to fsync."""


class Card:
    """The unit's SD card."""

    def __init__(self, work: Path) -> None:
        self._image, self._mount = work / "card.img", work / "card"
        self._mount.mkdir()
        subprocess.run(["mkfs.ext4", "-q", self._image, "64M"], check=True, capture_output=True)
        self._switch_on()
        self.unit = Unit.create(self._mount / "unit")
        os.sync()

    def cut(self, child: multiprocessing.process.BaseProcess) -> None:
        """`child` is frozen, or has ended."""
        copy = self._image.with_suffix(".copy")
        subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
        child.kill()
        child.join()
        self.remove()
        copy.replace(self._image)
        self._switch_on()

    def remove(self) -> None:
        shutil.rmtree(self.unit.runtime_folder, ignore_errors=True)
        subprocess.run(["umount", self._mount], check=True)

    def _switch_on(self) -> None:
        # With no timed commits, nothing reaches the image while it is being copied.
        subprocess.run(["mount", "-o", "loop,commit=600", self._image, self._mount], check=True)


@contextmanager
def new_card():
    with tempfile.TemporaryDirectory() as work:
        card = Card(Path(work))
        try:
            yield card, Path(work)
        finally:
            card.remove()


def start(job, *arguments):
    child = FORK.Process(target=job, args=arguments)
    child.start()
    return child


def await_freeze(child) -> bool:
    """Whether the child froze, and did not end."""
    status = os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    return status.si_code == os.CLD_STOPPED


def count(unit, scene, at) -> None:
    """The real service, on frames from `at`, with a clock that tells the frame."""

    def frames(*_):
        for index in range(at.value, len(scene)):
            at.value = index
            yield RgbFrame(scene.draw(index)[0], index, index / scene.fps)

    def clock():
        return Stamp(boot, round(1000 * at.value / scene.fps), 0, False)

    boot = str(os.getpid())
    with (
        patch.object(Service, "_recording", frames),
        patch("device.health.gps.system_clock", clock),
    ):
        Service(unit, "scene", None, None, threading.Event()).run()


def while_counting(scene, cuts: int, rng: random.Random) -> dict:
    in_view = 0
    with new_card() as (card, _):
        at = FORK.RawValue("i", 0)
        for frame in sorted(rng.sample(range(len(scene) - 30), cuts)):
            child = start(count, card.unit, scene, at)
            while at.value < frame and rng.random() > 0.0002:  # a few fall in the start itself
                time.sleep(0.001)
                assert child.is_alive()
            time.sleep(rng.uniform(0, 0.02))
            os.kill(child.pid, signal.SIGSTOP)
            assert await_freeze(child)
            card.cut(child)
            in_view += any(one.first_frame <= at.value <= one.last_frame for one in scene.truth)
        (child := start(count, card.unit, scene, at)).join()
        assert child.exitcode == 0
        with Ledger(card.unit.ledger_path) as ledger:
            records = [entry.record for entry in ledger.entries()]
    counted = [
        Visit(
            body.species, round((end_s - body.duration_s) * scene.fps) - 3, round(end_s * scene.fps)
        )
        for record in records
        if isinstance(body := record.body, Animal) and (end_s := record.stamp.monotonic_ms / 1000)
    ]
    truth = [Visit(one.species, one.first_frame, one.last_frame) for one in scene.truth]
    matched = matched_visits(truth, counted)
    right = sum(
        matched_visits(*([v for v in visits if v.species == name] for visits in (truth, counted)))
        for name in scene.classes
    )
    return {
        "cuts": cuts,
        "cuts_with_an_animal_in_view": in_view,
        "animals": len(truth),
        "lost": len(truth) - matched,
        "doubled": len(counted) - matched,
        "wrong_species": matched - right,
        "alerts": [record.body.code for record in records if isinstance(record.body, Alert)],
    }


def update(unit, stick, syncs: int, before: bool, reject: bool) -> None:
    """Apply a card, or roll its model back, and freeze at a chosen fsync."""
    fsync, left = os.fsync, [syncs]

    def freezing(handle):
        left[0] -= 1
        if left[0] == 0 and before:
            signal.raise_signal(signal.SIGSTOP)
        fsync(handle)
        if left[0] == 0:
            signal.raise_signal(signal.SIGSTOP)

    with patch("os.fsync", freezing):
        if reject:
            history.fail_trial(unit, history.read(unit).trial, "It failed")
        else:
            apply_stick(unit, stick)


def while_updating(cuts: int, rng: random.Random) -> dict:
    outcomes: Counter[str] = Counter()

    def working_model() -> str:
        loaded = bundle.load(card.unit.model_path())
        check_model(loaded)
        # Each card's settings name its model, so a mixture of two updates would show.
        wanted = card.unit.read_settings().counting.min_score
        assert loaded.manifest.name == (f"m{round(wanted * 1e4)}" if wanted else "crustaceans")
        return loaded.manifest.name

    with new_card() as (card, work):
        keys.trust(card.unit, keys.make_owner_keys(work))
        change_settings(card.unit, {})
        for number in range(4001, 4001 + cuts):
            reject = number % 4 == 0
            trial = history.read(card.unit).trial
            old, new = working_model(), f"m{number}"
            if reject := reject and trial is not None:
                new = "crustaceans"
            else:
                settings = {"counting": {"min_score": number / 1e4}}
                contents = Contents(variant(work, new).read_bytes(), settings)
                make_card(work / "stick", work / "owner.key", contents)
            syncs = rng.randint(1, 6 if reject else MOST_SYNCS)
            child = start(update, card.unit, work / "stick", syncs, rng.random() < 0.5, reject)
            await_freeze(child)
            card.cut(child)
            assert working_model() in (old, new)
            history.complete(card.unit)  # as the counter does when it starts
            outcomes[{old: "old_model", new: "new_model"}[working_model()]] += 1
            if not reject:  # the card is still in the slot
                apply_stick(card.unit, work / "stick")
                assert working_model() == new
    return {"cuts": cuts, "working_models": outcomes.total(), **outcomes}


@click.command()
@click.option("--counting", default=150, help="Cuts while counting.")
@click.option("--updating", default=50, help="Cuts while updating.")
@click.option("--animals", default=50)
@click.option("--seed", default=0)
def main(counting: int, updating: int, animals: int, seed: int) -> None:
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    rng, scene = random.Random(seed), table(seed, animals)
    print_json({"counting": while_counting(scene, counting, rng)})
    if updating:
        print_json({"updating": while_updating(updating, rng)})


if __name__ == "__main__":
    main()
