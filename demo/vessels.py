"""A few simulated vessels, with a month of made-up fishing behind them."""

import random
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from device.bycatch import Bycatch
from haulcam.clock import Stamp
from haulcam.landing import UNDERSIZED, advise
from haulcam.records import Alert, Animal, Fate, Traits, Watch
from haulcam.settings import Landing, Rule
from haulcam.web.site import SIMULATED_PREFIX
from sync.broker import Broker
from sync.ledger import Ledger
from sync.notices import Author
from sync.sender import Sender

DAY_S, DAYS = 86400, 28
POTS = {"crab": 62, "lobster": 20, "velvet crab": 18}
TRAWL = {"nephrops": 72, "round fish": 16, "flat fish": 12}
RULES = [Rule("round fish", above_percent=30, per="haul", at_least=40)]
LANDING = [
    Landing("crab", "carapace_width", min_mm=140),
    Landing("lobster", "carapace_length", min_mm=90),
    Landing("nephrops", "carapace_length", min_mm=25),
]
FATES: list[Fate] = ["kept", "returned"]
FOGGED = {"code": "window", "text": "Wipe the window: it is fogged or blocked."}


class Vessel(NamedTuple):
    name: str
    latitude: float
    longitude: float
    catch: dict[str, int]
    faults: tuple[dict[str, str], ...] = ()


VESSELS = (
    Vessel("Guillemot", 52.45, -4.75, POTS),
    Vessel("Kittiwake", 53.75, -5.5, TRAWL),
    Vessel("Razorbill", 51.45, -5.5, POTS, (FOGGED,)),
    Vessel("Shearwater", 53.75, -4.05, POTS),
)


def send_fleet(folder: Path, broker: Broker) -> None:
    """Each keeps a real ledger, and sends it by the real protocol."""
    for vessel in VESSELS:
        author = Author(SIMULATED_PREFIX + vessel.name.lower(), f"Demo {vessel.name}")
        health: dict[str, Any] = {"counting": True, "model": "simulated", "faults": vessel.faults}
        with Ledger(folder / f"{author.unit}.db") as ledger:
            _fish(ledger, vessel)
            Sender(ledger, author, broker, readings=partial(dict, health)).run_once()


def _fish(ledger: Ledger, vessel: Vessel) -> None:
    rng, now_s = random.Random(vessel.name), time.time()
    clock, bycatch = ledger.clock, Bycatch(ledger)
    for days_ago in range(DAYS, -1, -1):
        if days_ago and (days_ago in (11, 12) or rng.random() < 0.25):  # a gale, or a day ashore
            continue
        time_s = now_s - days_ago * DAY_S - 3 * 3600
        for _ in range(3):
            place = vessel.latitude + rng.gauss(0, 0.28), vessel.longitude + rng.gauss(0, 0.35)
            weights = [share * rng.uniform(0.55, 1.6) for share in vessel.catch.values()]
            animals = [
                made_up_animal(name, rng)
                for name in rng.choices(list(vessel.catch), weights, k=rng.randint(35, 95))
            ]
            ledger.clock = ticker = Ticker(time_s, rng.uniform(12, 22))
            ledger.locate(place)
            haul = ledger.append(*animals, Watch(len(animals) * ticker.step_s))[-1].haul
            ticker.step_s = 0
            bycatch.review(RULES)
            if vessel.catch is POTS:
                ledger.set_pots(haul, rng.choice([20, 25, 30]))
            ledger.end("haul")
            time_s += 3600
    ledger.append(*(Alert(**fault) for fault in vessel.faults))
    ledger.clock = clock


def made_up_animal(species: str, rng: random.Random) -> Animal:
    traits = None
    if rule := next((rule for rule in LANDING if rule.species == species), None):
        sex = rng.choices(["female", "male", "unknown"], (5, 4, 1))[0]
        length_mm = (rule.min_mm or 0) * rng.lognormvariate(0.13 + 0.06 * (sex == "male"), 0.12)
        traits = Traits({rule.measurement: round(length_mm, 1)}, attributes={"sex": sex})
        if rng.random() < 0.12:
            traits = Traits(attributes=traits.attributes, not_measured="covered")
        traits = replace(traits, landing=advise(LANDING, species, traits))
    small = traits and traits.landing == UNDERSIZED
    fate = rng.choices(FATES, (1, 20) if small else (3, 1))[0]
    return Animal(species, rng.uniform(0.6, 1), fate, "simulated", traits=traits)


class Ticker:
    """A clock that moves on each time it is read."""

    def __init__(self, time_s: float, step_s: float) -> None:
        self.time_s, self.step_s = time_s, step_s

    def __call__(self) -> Stamp:
        self.time_s += self.step_s
        wall_ms = round(1000 * self.time_s)
        return Stamp("simulated", wall_ms % 10**11, wall_ms, True)
