"""USB and network cameras, through FFmpeg."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

from device.cameras.feed import SILENCE_S, CameraError
from device.frame import Frame
from device.video import Video
from haulcam.errors import HaulcamError
from haulcam.settings import Camera

USB_CAMERAS = Path("/dev/v4l/by-id")
"""Its names last when a camera is plugged in again, and the Pi's own video devices have none."""
OPEN_S = 8.0


def usb_camera() -> Path | None:
    return min(USB_CAMERAS.glob("usb-*-video-index0"), default=None)


def usb_frames(device: Path | None, settings: Camera, fps: float) -> Generator[Frame, None, None]:
    """Frames of a Video4Linux device. Its driver takes the nearest size and rate that it has."""
    if device is None or not device.exists():
        raise CameraError(f"{device or 'the USB camera'} is not plugged in")
    options = {"video_size": f"{settings.width}x{settings.height}", "framerate": f"{fps:g}"}
    try:  # USB 2 carries large raw pictures only a few times a second
        video = _open(str(device), format="v4l2", options=options | {"input_format": "mjpeg"})
    except CameraError:
        video = _open(str(device), format="v4l2", options=options)
    yield from _frames(video)


def open_stream(url: str) -> Video:
    # Over UDP, a busy moment loses packets and smears the pictures that follow.
    return _open(url, options={"rtsp_transport": "tcp", "analyzeduration": "1000000"})


def stream_frames(url: str, opened: list[Video]) -> Generator[Frame, None, None]:
    """Frames of a network camera. A connection in `opened` is used up first."""
    yield from _frames(opened.pop() if opened else open_stream(url))


def _open(source: str, **opening: Any) -> Video:
    # A URL may hold a password, and what goes wrong with it is sent to shore.
    name = re.sub(r"(?<=://).*@|[?;&].*", "", source)
    name = "/".join(name.split("/")[:3]) if "://" in name else name
    try:
        video = Video(source, timeout=(OPEN_S, SILENCE_S), **opening)
    except HaulcamError as error:
        reason = getattr(error.__cause__, "strerror", None) or "it sends no video"
        reason = "no answer" if reason == "Immediate exit requested" else reason
        raise CameraError(f"cannot open the camera at {name}: {reason}") from None
    video.name = name
    return video


def _frames(video: Video) -> Generator[Frame, None, None]:
    try:
        with video:
            yield from video
    except HaulcamError as error:
        raise CameraError(str(error)) from error
