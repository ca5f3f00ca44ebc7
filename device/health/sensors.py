"""What the kernel knows of the board."""

import os
from pathlib import Path

CORAL_USB_IDS = {("1a6e", "089a"), ("18d1", "9302")}
"""Before and after its firmware is loaded."""


def temperature_c() -> float | None:
    millidegrees = _text(_sysfs() / "class/thermal/thermal_zone0/temp")
    return round(int(millidegrees) / 1000, 1) if millidegrees.lstrip("-").isdigit() else None


def undervoltage() -> bool | None:
    """Whether the supply sagged in the last two seconds."""
    for monitor in _sysfs().glob("class/hwmon/*"):
        if _text(monitor / "name") == "rpi_volt":
            return _text(monitor / "in0_lcrit_alarm") == "1"
    return None


def coral_is_plugged_in() -> bool:
    return any(_sysfs().glob("class/apex/apex_*")) or any(
        (_text(device / "idVendor"), _text(device / "idProduct")) in CORAL_USB_IDS
        for device in _sysfs().glob("bus/usb/devices/*")
    )


def _sysfs() -> Path:
    return Path(os.environ.get("HAULCAM_SYSFS", "/sys"))


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
