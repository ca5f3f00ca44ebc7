"""Which camera the settings mean."""

from collections.abc import Generator
from pathlib import Path

from device.cameras.feed import Camera
from device.cameras.picamera import pi_frames
from device.cameras.streams import stream_frames, usb_camera, usb_frames
from device.frame import Frame
from device.video import Video
from haulcam import settings
from haulcam.profiles import ProfileName

TABLE_FPS, FAST_FPS = 15, 30


def frame_rate(wanted: settings.Camera, profile: ProfileName) -> float:
    return wanted.fps or (TABLE_FPS if profile == "table" else FAST_FPS)


def choose_camera(
    wanted: settings.Camera, profile: ProfileName, opened: Video | None = None
) -> Camera:
    """The choice is made again at each opening, since a USB camera may come and go."""
    source, fps = wanted.source, frame_rate(wanted, profile)
    connections = [opened] if opened else []

    def frames() -> Generator[Frame, None, None]:
        if "://" in source:
            return stream_frames(source, connections)
        if source.startswith("/dev/"):
            return usb_frames(Path(source), wanted, fps)
        if source == "usb" or (source == "auto" and usb_camera()):
            return usb_frames(usb_camera(), wanted, fps)
        return pi_frames(wanted, fps)

    return frames
