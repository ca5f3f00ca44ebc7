"""The figures behind each profile. Times are seconds; distances are in animal lengths."""

from dataclasses import dataclass

from haulcam.profiles import ProfileName


@dataclass(frozen=True, slots=True)
class Motion:
    """How animals move, as the Kalman filter sees it."""

    box_noise: float
    """How far a box's centre strays from the animal's."""
    agility: float
    """How much the speed, in lengths a second, drifts in one second."""
    entry_speed: float
    """How uncertain the speed of a new animal is, in lengths a second."""
    max_spread: float
    """The uncertainty of a lost animal's place stops growing here."""
    coast_s: float
    """How long an unseen animal keeps its speed."""
    min_length: float
    """Smaller animals move as if they were this share of the picture's diagonal."""
    follows_flow: bool = False
    """Whether a new animal is expected to move as earlier ones did."""


@dataclass(frozen=True, slots=True)
class Life:
    """When a track is believed, and when it is given up."""

    probation_s: float
    """How long a track seen only once waits for its second box."""
    min_hits: int
    proof_s: float
    """The time in view that confirms it. Each box adds its share of the way from the threshold
    to a score of 1, so a doubtful track needs longer than a clear one."""
    min_peak: float
    """Its best score must rise this share of the way from the threshold to 1."""
    patience_s: float
    exit_s: float
    """Patience with a track that was last seen leaving the picture."""
    rejoin_s: float
    """How long a lost track can still be joined to a new one."""
    part_overlap: float
    """A box with this share inside a tracked animal is a part of it, not a new one."""
    edge_discount: float = 1.0
    """What `proof_s` is multiplied by for each end of the track that is at a side."""
    rejoin_reach: float = 0.6
    """How far from its expected place it may reappear, plus one length for each second."""
    stays_put: bool = False
    """Whether a track that starts inside a missing animal's outline is that animal."""


@dataclass(frozen=True, slots=True)
class Pace:
    """The time between runs of the detector."""

    busy_s: float
    search_s: float
    """While the picture keeps changing but no animal moves."""
    wary_s: float
    """While it changes only where it always does. No animal may pass unseen in this time."""
    rest_s: float
    """While every animal lies still."""
    max_gap_s: float
    """The longest stretch of frames that a source may leave undecoded."""


@dataclass(frozen=True, slots=True)
class Profile:
    motion: Motion
    life: Life
    pace: Pace


PROFILES: dict[ProfileName, Profile] = {
    "table": Profile(
        Motion(box_noise=0.1, agility=6, entry_speed=3, max_spread=0.33, coast_s=0.2,
               min_length=0.15),
        Life(probation_s=0.7, min_hits=3, proof_s=0.15, min_peak=0.25, patience_s=3,
             exit_s=0.25, rejoin_s=0, part_overlap=0.6, stays_put=True),
        Pace(busy_s=0.11, search_s=0.19, wary_s=1, rest_s=2, max_gap_s=0.25),
    ),
    "chute": Profile(
        Motion(box_noise=0.12, agility=22, entry_speed=10, max_spread=1.0, coast_s=0.3,
               min_length=0.13, follows_flow=True),
        Life(probation_s=0.15, min_hits=2, proof_s=0.02, min_peak=0.15, patience_s=0.3,
             exit_s=0, rejoin_s=0.6, part_overlap=0.8),
        Pace(busy_s=0, search_s=0.05, wary_s=0.19, rest_s=1, max_gap_s=0),
    ),
    "trawl": Profile(
        Motion(box_noise=0.12, agility=5, entry_speed=3, max_spread=0.5, coast_s=0.5,
               min_length=0.05),
        Life(probation_s=0.3, min_hits=2, proof_s=0.22, min_peak=0.4, patience_s=0.8,
             exit_s=1.0, rejoin_s=2.5, part_overlap=0.8, edge_discount=0.45),
        Pace(busy_s=0.03, search_s=0.09, wary_s=0.3, rest_s=0.5, max_gap_s=0.11),
    ),
}  # fmt: skip
