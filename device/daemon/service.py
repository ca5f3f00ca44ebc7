"""`haulcam run` from start to stop."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from device.cameras.choice import choose_camera
from device.cameras.feed import CameraError, Feed
from device.cameras.streams import open_stream
from device.cards import history
from device.daemon.counter import Counter
from device.daemon.lookout import Lookout
from device.daemon.memo import Memo
from device.daemon.monitor import Monitor
from device.daemon.publisher import Publisher
from device.frame import Frame
from device.health.gps import Gps
from device.nets.survey import Survey
from device.pipeline import Pipeline
from device.simulator.nets.dive import Dive
from device.simulator.scripts import SCENES
from device.storage.quota import Quota
from device.storage.scribe import Scribe
from device.video import Video
from haulcam.errors import HaulcamError
from haulcam.live import Fault, Health, Live
from haulcam.profiles import ProfileName
from haulcam.supervisor import Supervisor
from haulcam.unit import Unit

SIMULATED_ANIMALS, SIMULATED_HOLES = 12, 6

log = logging.getLogger(__name__)


class Service:
    """`source` is `camera`, `simulator`, a device, a file or a URL."""

    def __init__(
        self,
        unit: Unit,
        source: str,
        model: str | None,
        profile: ProfileName | None,
        stop: threading.Event,
    ) -> None:
        self._stop = stop
        self._unit, self._source, self._model, self._profile = unit, source, model, profile
        self._supervisor = Supervisor()
        self._patient = self._supervisor.present
        """Whether to wait for a camera. Someone at a keyboard would rather be told at once."""

    def run(self) -> None:
        folder = self._unit.runtime_folder
        with self._unit.sole_counter():
            folder.mkdir(mode=0o700, exist_ok=True)
            self._memo, self._gps = Memo(folder), Gps()
            self._publisher = Publisher(self._unit, self._gps.clock)
            faults = []
            try:
                with self._memo.catching_crashes():
                    while not self._stop.is_set():
                        self._session()
            except HaulcamError as error:
                code = "camera" if isinstance(error, CameraError) else "not-counting"
                faults = [Fault(code, f"Not counting: {error}.")]
                raise
            finally:
                self._supervisor.stopping()
                faults = faults or [Fault("not-counting", "The counter has been stopped.")]
                self._publisher.publish(Live(self._gps.clock(), Health(faults=faults)))
            if folder.parent != self._unit.folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _session(self) -> None:
        """Count with the settings as they are now."""
        unit = self._unit
        history.complete(unit)
        settings = unit.read_settings()
        with ExitStack() as stack:
            scribe = stack.enter_context(Scribe(unit, settings, self._gps.clock))
            stack.enter_context(Quota(unit, settings.storage.quota_mb))
            monitor = Monitor(
                unit, scribe, self._memo, self._gps, self._publisher, self._supervisor
            )
            counter = Counter(unit, scribe, self._memo, self._model, self._profile)
            self._supervisor.ready()
            source, opened = self._source, self._open_download()
            live = (
                source == "camera"
                or source.startswith(("/dev/video", "/dev/v4l/"))
                or "://" in source
            )
            if not live or (opened and opened.expected_frames):
                self._replay(self._recording(counter.pipeline, opened), counter, monitor)
                self._stop.set()
                return
            wanted = (
                settings.camera if source == "camera" else replace(settings.camera, source=source)
            )
            feed = Feed(choose_camera(wanted, counter.pipeline.profile, opened), self._patient)
            self._patient = True
            stack.enter_context(self._gps.listening(settings.position.gpsd))
            monitor.on_a_boat = True
            try:
                Lookout(unit, settings, counter, monitor, self._supervisor).run(feed, self._stop)
            except CameraError as error:
                if monitor.frames or self._supervisor.present:
                    monitor.camera_lost(str(error), quietly=True)
                    monitor.check(counter)
                raise

    def _open_download(self) -> Video | None:
        """A web address may be a camera or a file, and only its answer tells which."""
        if not self._source.lower().startswith(("http://", "https://")):
            return None
        try:
            return open_stream(self._source)
        except CameraError:
            if self._patient:
                return None
            raise

    def _replay(self, frames: Iterator[Frame], counter: Counter, monitor: Monitor) -> None:
        try:
            for frame in frames:
                if self._stop.is_set():
                    break
                counter.step(frame)
                monitor.frames += 1
                monitor.tick(counter, frame)
                self._supervisor.progress()
        finally:
            counter.finish()
        monitor.check(counter)

    def _recording(self, pipeline: Pipeline | Survey, opened: Video | None) -> Iterator[Frame]:
        if self._source == "simulator":
            log.info("The input is simulated.")
            if isinstance(pipeline, Survey):
                yield from Dive(0, SIMULATED_HOLES)
            else:
                yield from SCENES[pipeline.profile](0, SIMULATED_ANIMALS)
            return
        with opened or Video(Path(self._source), pipeline.max_gap_s) as video:
            yield from video
        if video.fault:
            log.warning("Warning: %s", video.fault)
