"""The counting rules: which tracks are catch."""

from math import hypot

from device.track import Track
from device.zones import Zones
from haulcam.arrays import Size
from haulcam.profiles import ProfileName

MIN_TRAVEL = 0.2
"""How far an animal must get along a chute, as a share of the picture's shorter side."""


def is_catch(track: Track, profile: ProfileName, zones: Zones, size: Size) -> bool:
    """Whether a confirmed track counts, if it ends where it is now.

    Only its two ends matter, so a box that trembles on a boundary adds nothing.
    """
    first, last = track.first, track.last
    match profile:
        case "table":
            return True
        case "chute":
            return hypot(last.x - first.x, last.y - first.y) >= MIN_TRAVEL * min(size)
        case "trawl":
            # A fish that swims out towards the mouth comes past again, and counts then.
            return not zones.is_upstream((last.x, last.y), size)
        case "net":
            raise ValueError("a net has holes, and no catch")
