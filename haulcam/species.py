"""FAO three-letter codes for the names that models give their classes."""

import re
from pathlib import Path

from haulcam.errors import HaulcamError
from haulcam.toml import read_toml

NAMES = {
    # The `crustaceans` starter's "crab" and "lobster" are those of British pot fisheries.
    "CRE": ("crab", "edible crab", "brown crab"),
    "LBE": ("lobster", "european lobster"),
    "NEP": ("nephrops", "norway lobster", "langoustine"),
    "SCR": ("spider crab",),
    "LIO": ("velvet crab",),
    "CRG": ("green crab", "shore crab"),
    "COD": ("cod",),
    "HAD": ("haddock",),
    "WHG": ("whiting",),
    "HKE": ("hake",),
    "POK": ("saithe",),
    "PLE": ("plaice",),
    "DAB": ("dab",),
    "LEM": ("lemon sole",),
    "WIT": ("witch",),
    "FLX": ("flat fish", "flatfish"),
    "MZZ": ("fish", "round fish"),
}


class SpeciesCodes:
    """The codes above, with the additions and changes in a file of `"name" = "CODE"` lines."""

    def __init__(self, changes: Path | None = None) -> None:
        self._codes = {name: code for code, names in NAMES.items() for name in names}
        if changes and changes.exists():
            for name, code in read_toml(changes).items():
                if not (isinstance(code, str) and re.fullmatch("[A-Z]{3}", code)):
                    raise HaulcamError(f"{changes}: the code of {name!r} must be three capitals")
                self._codes[plain_name(name)] = code

    def __getitem__(self, species: str) -> str:
        """The code, or an empty string: a code is never guessed."""
        return self._codes.get(species) or self._codes.get(plain_name(species), "")


def plain_name(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.strip().lower()))
