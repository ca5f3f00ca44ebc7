"""Writing H.264 video."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from haulcam.arrays import Pixels, Size
from haulcam.errors import HaulcamError

TICK_S = Fraction(1, 90_000)
# In fragments of a second, each whole in itself, so that the file plays wherever it breaks off.
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
CHEAPEST = {"preset": "ultrafast", "tune": "zerolatency", "crf": "28", "threads": "1"}


class VideoWriter:
    """Encodes RGB frames at their own timestamps, so a variable frame rate is kept."""

    def __init__(self, path: Path, size: Size, fps: float, live: bool = False) -> None:
        """A `live` MP4 costs the least CPU, and survives a power cut."""
        if path.suffix.lower() not in (".mp4", ".mkv", ".mov"):
            raise HaulcamError(f"{path}: a video's name must end in .mp4, .mkv or .mov")
        self._file = path.open("wb")
        self._container = av.open(self._file, "w", container_options=FRAGMENTED if live else {})
        rate = Fraction(fps).limit_denominator(1001)
        options = CHEAPEST | {"g": str(round(fps))} if live else {"preset": "veryfast"}
        self._stream = self._container.add_stream("libx264", rate, options)
        self._stream.width, self._stream.height = (side + side % 2 for side in size)
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = TICK_S

    def write(self, rgb: Pixels, time_s: float) -> None:
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        frame.pts, frame.time_base = round(time_s / TICK_S), TICK_S
        self._container.mux(self._stream.encode(frame))

    def sync(self) -> None:
        """Put what has been encoded on the disk."""
        self._file.flush()
        os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._file, self._container:
            self._container.mux(self._stream.encode())
