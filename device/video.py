"""Reading a video file or stream."""

import heapq
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from device.yuv import YuvFrame, colour_matrix
from haulcam.arrays import Pixels, Size
from haulcam.errors import HaulcamError

PLANAR = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"})
NETWORK_TIMEOUT_S = 10.0
MAX_MEGAPIXELS = 40
"""Of a frame. 8K video has 35."""
USUAL_RUN = 3
"""Encoders rarely put more frames than this between two that others refer to."""
LARGE_PX, SHRUNK = 1920, 4
"""A video this wide, and shrunk this many times, shows no seams between its blocks."""


class Video:
    """Yields upright frames with their own timestamps, as far as the video can be read."""

    def __init__(
        self, source: str | Path, max_gap_s: float = 0, finest_px: float = inf, **opening: Any
    ) -> None:
        """Frames that no other depends on stay undecoded, if gaps of `max_gap_s` allow it.

        `finest_px` is the longest side at which they will be looked at.
        `opening` holds further arguments for `av.open`.
        """
        self.name = str(source)
        self.frames = 0
        """How many the video has had so far, decoded or not."""
        self.fault: str | None = None
        """Where the video is damaged or ends early, if it does."""
        if isinstance(source, Path):
            if not source.is_file():
                raise HaulcamError(f"{source}: no such video file")
            if not source.stat().st_size:
                raise HaulcamError(f"{source}: the file is empty")
            source = f"file:{source}"  # else a colon in the name reads as a protocol
        opening.setdefault("timeout", NETWORK_TIMEOUT_S)
        limit = {"max_pixels": str(MAX_MEGAPIXELS * 10**6)}
        opening["options"] = opening.get("options", {}) | limit  # opening decodes a frame or two
        try:
            self._container = av.open(source, "r", metadata_errors="replace", **opening)
        except av.FFmpegError as error:
            raise HaulcamError(
                f"{self.name}: not a video, or cut off before its index ({error.strerror})"
            ) from error
        streams, kind = self._container.streams.video, self._container.format.name
        # FFmpeg would play a text file as a terminal, and a picture as a film of one frame.
        if not streams or not streams[0].codec_context or kind in ("tty", "image2", "png_pipe"):
            self._container.close()
            raise HaulcamError(f"{self.name}: not a video")
        if streams[0].width * streams[0].height > MAX_MEGAPIXELS * 10**6:
            self._container.close()
            raise HaulcamError(f"{self.name}: larger than {MAX_MEGAPIXELS} megapixels a frame")
        self._stream = streams[0]
        self._stream.thread_count = 1  # more threads finish sooner, but use more CPU in all
        large = max(self._stream.width, self._stream.height) >= max(LARGE_PX, SHRUNK * finest_px)
        shortcut = {"skip_loop_filter": "all"} if large else {}  # a fifth of the work
        self._stream.codec_context.options = limit | shortcut
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        self._may_skip = USUAL_RUN / self.fps <= max_gap_s
        self._time_s = 0.0

    @property
    def expected_frames(self) -> int | None:
        """What the file's header promises."""
        seconds = (self._container.duration or 0) / av.time_base
        return self._stream.frames or round(seconds * self.fps) or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[YuvFrame]:
        shape = None
        offset_s = None
        for picture in self._decode():
            shape = shape or self._shape(picture)
            stamp_s = picture.time if picture.pts is not None else None
            if stamp_s is not None and offset_s is None:
                offset_s = -stamp_s
            elif stamp_s is not None and offset_s is not None and stamp_s + offset_s > self._time_s:
                self._time_s = stamp_s + offset_s
            elif self.frames > 1:  # no timestamp, or one that jumped back where files were joined
                self._time_s += 1 / self.fps
                offset_s = None if stamp_s is None else self._time_s - stamp_s
            if picture.format.name not in PLANAR:
                picture = picture.reformat(format="yuv420p")
            planes = tuple(map(_pixels, picture.planes))
            matrix = colour_matrix(
                picture.colorspace == Colorspace.ITU709, picture.color_range == ColorRange.JPEG
            )
            yield YuvFrame(planes, matrix, self.frames - 1, self._time_s, *shape)
        if shape is None:
            raise HaulcamError(
                f"{self.name}: no frame of this video can be decoded; "
                f"it is damaged, or larger than {MAX_MEGAPIXELS} megapixels a frame"
            )
        if self._ends_early():
            self.fault = (
                f"{self.name} breaks off at frame {self.frames} ({self._time_s:.1f} s) "
                f"of about {self.expected_frames}"
            )

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Decoded pictures, with `frames` counting the undecoded ones too."""
        decoder = self._stream.codec_context
        unshown: list[int] = []
        for packet in self._packets():
            if packet is not None and packet.pts is None:
                self._may_skip = False
            elif packet is not None and self._may_skip and not packet.is_discard:
                heapq.heappush(unshown, packet.pts or 0)
            decoder.skip_frame = "NONREF" if self._may_skip else "DEFAULT"
            try:
                pictures = decoder.decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for picture in pictures:
                passed = 0
                while unshown and picture.pts is not None and unshown[0] <= picture.pts:
                    heapq.heappop(unshown)
                    passed += 1
                self.frames += max(passed, 1)
                picture.time_base = self._stream.time_base
                yield picture
        self.frames += len(unshown)

    def _packets(self) -> Iterator["av.Packet[av.VideoStream] | None"]:
        """Each packet, and then None, which asks the decoder for the pictures it holds back."""
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    self._note_damage()
                if packet.size:
                    yield packet
        except av.FFmpegError:
            self._note_damage()
        yield None

    def _note_damage(self) -> None:
        where = f"frame {self.frames} ({self._time_s:.1f} s)"
        self.fault = self.fault or f"{self.name} is damaged near {where}"

    def _ends_early(self) -> bool:
        """Short by its frames and by its time: either alone can mislead at a variable rate."""
        expected = self.expected_frames or 0
        slack = max(self.fps / 2, 2)
        return self.frames < expected - slack and self._time_s * self.fps < expected - slack

    def _shape(self, picture: av.VideoFrame) -> tuple[Size, int]:
        """The size as shown, and the quarter turns that a phone's video needs."""
        turns = round(picture.rotation / 90) % 4
        size = round(picture.width * (self._stream.sample_aspect_ratio or 1)), picture.height
        return size[::-1] if turns % 2 else size, turns


def _pixels(plane: Any) -> Pixels:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]
