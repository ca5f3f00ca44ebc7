"""Stands in for the few names of libcamera that haulcam uses."""

from enum import Enum
from types import SimpleNamespace


class ColorSpace(str):
    @classmethod
    def Rec709(cls):  # noqa: N802
        return cls("itu709")


controls = SimpleNamespace(
    AfModeEnum=Enum("AfModeEnum", "Manual Auto Continuous"),
    AeExposureModeEnum=Enum("AeExposureModeEnum", "Normal Short Long Custom"),
)
