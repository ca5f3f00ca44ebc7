"""Stands in for picamera2, with its strides, byte order, refusals and hangs.

STAND_IN_CAMERA names a JSON file: `video` is played at `speed` from frame `start`, and then its
last frame is held, or with `loop` it starts again. From frame `hang_at` nothing returns. `lacks`
lists controls that this camera does not have. With no such file, there is no camera.
"""

import atexit
import itertools
import json
import os
import threading
import time
from pathlib import Path

import av
import numpy as np

SCRIPT = Path(os.environ.get("STAND_IN_CAMERA", "/etc/stand-in-camera.json"))
CONTROLS = {"FrameDurationLimits", "ExposureTime", "AnalogueGain", "AeExposureMode", "AwbEnable",
            "ColourGains", "AfMode", "LensPosition"}  # fmt: skip
BOOTED_NS = 50 * 10**9
FPS = 15


class Picamera2:
    latest = None

    @staticmethod
    def global_camera_info():
        return [{"Id": "/base/soc/i2c0mux/imx708@1a", "Num": 0}] if SCRIPT.exists() else []

    def __init__(self, camera_num=0):
        self.script = json.loads(SCRIPT.read_text())
        self.camera_controls = dict.fromkeys(CONTROLS - set(self.script.get("lacks", ())))
        self.held = 0
        self._hung = self._started = False
        Picamera2.latest = self
        atexit.register(self.close)

    def create_video_configuration(
        self, main, lores=None, colour_space=None, buffer_count=6, controls=None, display="main"
    ):
        small = main["size"][0] < 1280 or main["size"][1] < 720
        return {
            "main": {"format": "XBGR8888"} | main,
            "lores": lores and {"format": "YUV420"} | lores,
            "colour_space": colour_space or ("itu601" if small else "itu709"),
            "buffer_count": buffer_count,
            "controls": controls or {},
        }

    def configure(self, configuration):
        for stream in (configuration["main"], configuration["lores"]):
            size = stream["size"]
            if type(size) is not tuple or size[0] % 2 or size[1] % 2:
                raise RuntimeError("width and height should be even")
            if any(
                side > most for side, most in zip(size, configuration["main"]["size"], strict=True)
            ):
                raise RuntimeError("lores stream dimensions may not exceed main stream")
            assert stream["format"] == "YUV420", "the stand-in makes no other format"
            stream["stride"] = -(-size[0] // 128) * 128
        for name in configuration["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self._configuration = configuration

    def camera_configuration(self):
        return self._configuration

    def start(self):
        self._started = True
        self._pictures = enumerate(self._play())
        self._due_s = time.monotonic()

    def capture_request(self, wait=None):
        assert self._started and self.held < self._configuration["buffer_count"]
        index, arrays = next(self._pictures)
        if index >= self.script.get("hang_at", float("inf")):
            self._hung = True
            threading.Event().wait(wait)
            raise TimeoutError
        self._due_s = max(self._due_s + 1 / FPS / self.script.get("speed", 1), time.monotonic())
        time.sleep(max(self._due_s - time.monotonic(), 0))
        return _Request(self, index, arrays)

    def cancel_all_and_flush(self):
        pass

    def close(self):
        atexit.unregister(self.close)
        if self._hung:
            threading.Event().wait()

    def _play(self):
        start = self.script.get("start", 0)
        while True:
            with av.open(self.script["video"]) as film:
                film.streams.video[0].thread_count = 1
                for picture in itertools.islice(film.decode(video=0), start, None):
                    rgb = picture.reformat(format="rgb24")
                    arrays = {name: self._planar(rgb, name) for name in ("main", "lores")}
                    yield arrays
            if not self.script.get("loop"):
                yield from itertools.repeat(arrays)

    def _planar(self, rgb, name):
        """Y, U and V end to end, every row padded to its stride, in the shape of `make_array`."""
        stream, colours = self._configuration[name], str(self._configuration["colour_space"])
        yuv = rgb.reformat(*stream["size"], "yuv420p", dst_colorspace=colours, dst_color_range=1)
        parts = []
        for plane, stride in zip(
            yuv.planes, np.array([2, 1, 1]) * stream["stride"] // 2, strict=True
        ):
            rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]
            parts.append(np.pad(rows, ((0, 0), (0, stride - plane.width))).ravel())
        return np.concatenate(parts).reshape(-1, stream["stride"])


class _Request:
    def __init__(self, camera, index, arrays):
        self._camera, self._index, self._arrays = camera, index, arrays
        camera.held += 1

    def get_metadata(self):
        return {
            "SensorTimestamp": BOOTED_NS + self._index * 10**9 // FPS,
            "FrameDuration": 10**6 // FPS,
        }

    def make_array(self, name):
        return self._arrays[name].copy()

    def release(self):
        self._camera.held -= 1
        self._arrays = None
