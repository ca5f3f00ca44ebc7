"""Doing less as the box gets hotter, before the Pi throttles itself at 80 °C."""

from device.tuning import PROFILES
from haulcam.profiles import ProfileName

STEPS_C = (72.0, 77.0, 82.0)
"""Clips stop; the frame rate is halved; it is cut to a third."""
COOLING_C = 3.0
FASTEST_S = 1 / 30
JITTER = 0.85


class Heat:
    def __init__(self) -> None:
        self.level = 0

    def update(self, temperature_c: float | None) -> None:
        if temperature_c is not None:
            reached = sum(temperature_c >= step for step in STEPS_C)
            lingering = sum(temperature_c > step - COOLING_C for step in STEPS_C)
            self.level = max(reached, min(self.level, lingering))

    @property
    def allows_clips(self) -> bool:
        return self.level == 0

    @property
    def slowed(self) -> bool:
        return self.level > 1

    def spacing_s(self, profile: ProfileName) -> float:
        """The least time between two frames that are looked at."""
        usual_s = max(PROFILES[profile].pace.busy_s if profile in PROFILES else 0, FASTEST_S)
        return JITTER * self.level * usual_s if self.slowed else 0.0
