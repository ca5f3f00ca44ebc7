"""Known lengths through a calibration, in rendered views of the board with tilt and distortion.

python -m benchmarks.calibration [--cameras 10] [--seed 1]
"""

import argparse

import numpy as np

from device.calibration.board import find_board
from device.calibration.fit import Fit, Ruler, fit_board, fit_rulers
from device.calibration.plane import Plane
from haulcam.errors import HaulcamError
from tests.device.boards import PLACES, Camera, length_errors

LENSES = ("plain", "barrel", "fisheye")


def random_camera(rng: np.random.Generator, lens: str, most_tilt_deg: float = 35) -> Camera:
    """It sees 0.7 to 1 m of the table's width."""
    focal = rng.uniform(*{"plain": (0.75, 1.1), "barrel": (0.75, 0.9), "fisheye": (0.6, 0.7)}[lens])
    bend = {
        "plain": (0, 0, 0, 0),
        "barrel": (rng.uniform(-0.3, -0.1), rng.uniform(0.05, 0.1), *rng.normal(0, 0.001, 2)),
        "fisheye": (*rng.normal(0, 0.02, 2), 0, 0),
    }[lens]
    return Camera(
        focal=focal, distance_mm=focal * rng.uniform(700, 1000), bend=bend,
        tilt_deg=rng.uniform(0, most_tilt_deg), heading_deg=rng.uniform(0, 360),
        fisheye=lens == "fisheye", centre=tuple(rng.normal(0.5, 0.01, 2)),
    )  # fmt: skip


def by_board(camera: Camera, rng: np.random.Generator, places: int) -> Fit:
    line_mm = rng.uniform(238, 252)  # as a printer leaves it
    pictures = (
        camera.picture(place, rng.uniform(-25, 25), line_mm, seed=rng.integers(10**6))
        for place in PLACES[:places]
    )
    return fit_board(list(filter(None, map(find_board, pictures))), camera.size, line_mm)


def by_rulers(camera: Camera, rng: np.random.Generator, count: int) -> Fit:
    """Across the middle; then round the sides and along the diagonals. Points are whole pixels."""
    a, b, c, d = (0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)
    lines = np.array([((0.25, 0.5), (0.75, 0.5)), (a, b), (b, c), (c, d), (d, a), (a, c), (b, d)])
    ends = (lines[:count] + rng.normal(0, 0.02, (count, 2, 2))) * camera.size
    rulers = [Ruler(*one.round().ravel(), camera.length_mm(one)) for one in ends]
    return fit_rulers(rulers, camera.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    trials = [
        *((by_board, places, lens, 35) for places in (5, 1) for lens in LENSES),
        (by_rulers, 7, "plain", 35), (by_rulers, 1, "plain", 0), (by_rulers, 1, "plain", 10),
    ]  # fmt: skip
    print(f"{'':10}{'places':>7}{'lens':>9}{'tilt to':>9}{'refused':>9}{'area':>7}", end="")
    print(f"{'median':>9}{'worst':>8}")
    for method, places, lens, tilt_deg in trials:
        errors, shares = [], []
        for _ in range(options.cameras):
            camera = random_camera(rng, lens, tilt_deg)
            try:
                fit = method(camera, rng, places)
            except HaulcamError:
                continue
            shares.append(fit.share)
            errors += list(length_errors(camera, Plane(fit.calibration), rng))
        print(
            f"{method.__name__:10}{places:7}{lens:>9}{tilt_deg:9}{options.cameras - len(shares):9}"
            f"{np.mean(shares):7.0%}{np.median(errors):9.2%}{max(errors, default=np.nan):8.2%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
