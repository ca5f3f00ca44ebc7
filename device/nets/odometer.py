"""Following the camera's motion over netting.

Netting looks much the same one mesh further on, and a camera can move that far between frames.
Phase correlation weighs all frequencies alike, so what does not repeat (uneven knots, growth,
holes) makes the true shift one of its peaks. Each peak is then tried on patches all over the
picture, where the net outvotes fish and particles.
"""

from typing import NamedTuple

import cv2
import numpy as np

from device.frame import Frame
from device.pictures import fitted
from device.zones import Zones
from haulcam.arrays import Floats, Pixels, Size

LONG_SIDE = 480
PATCH = 21
PATCHES = (10, 6)
PEAKS = 4
MIN_PATCHES = 8
MIN_TEXTURE = 2.5
"""The mean size of a patch's detail, below which it shows only water and noise."""
MAX_MISFIT = 0.85
"""What is left of patches after taking away their matches. Unrelated ones leave about 1.3."""
SURPRISE = 1.1
"""A motion that the last one does not foretell must fit this much better."""
COAST_S = 1.5
"""How long the camera is taken to keep its speed while nothing can be followed."""
STILL = np.eye(3)


class Move(NamedTuple):
    matrix: Floats
    """3 by 3: from pixels of the frame before to pixels of this one."""
    seen: bool
    """False where the motion is only a guess."""


class _Fit(NamedTuple):
    misfit: float
    matrix: Floats


class Odometer:
    """Takes every frame of one stream."""

    def __init__(self, size: Size, zones: Zones) -> None:
        width, height = min(size, fitted(size, (LONG_SIDE, LONG_SIDE)))
        width, height = (cv2.getOptimalDFTSize(max(side, 2 * PATCH)) for side in (width, height))
        self._size = width, height
        self._shrink = np.diag([width / size[0], height / size[1], 1])
        self._taper = np.sqrt(cv2.createHanningWindow(self._size, cv2.CV_32F))
        places = (np.indices(PATCHES).reshape(2, -1).T + 1) / np.add(PATCHES, 1) * self._size
        columns, rows = places.astype(int).T
        self._places = places[zones.watched(self._size)[rows, columns] > 0].astype(np.float32)
        self._before: tuple[Pixels, Floats, float] | None = None
        self._rate = np.zeros((3, 3))
        """The change of the matrix in one second."""
        self._seen_s = 0.0

    def step(self, frame: Frame) -> Move:
        grey = frame.grey(self._size)
        detail = cv2.addWeighted(grey, 2, cv2.blur(grey, (11, 11)), -2, 128)
        tapered = (detail.astype(np.float32) - 128) * self._taper
        spectrum = cv2.dft(tapered, flags=cv2.DFT_COMPLEX_OUTPUT)
        before, self._before = self._before, (detail, spectrum, frame.time_s)
        if before is None:
            self._seen_s = frame.time_s
            return Move(STILL, True)
        step_s = max(frame.time_s - before[2], 1e-3)
        matrix = STILL + self._rate * step_s * (frame.time_s - self._seen_s < COAST_S)
        fit = self._best_fit(before[0], detail, matrix, _peaks(before[1], spectrum))
        if fit:
            matrix, self._seen_s = fit.matrix, frame.time_s
            self._rate += 0.6 * ((matrix - STILL) / step_s - self._rate)
        else:  # only the drift is kept: a turn or a zoom that goes on unchecked soon runs wild
            middle = np.array([*self._size, 2]) / 2
            matrix = STILL + np.outer((matrix - STILL) @ middle, (0, 0, 1))
        return Move(np.linalg.inv(self._shrink) @ matrix @ self._shrink, bool(fit))

    def _best_fit(self, before: Pixels, now: Pixels, guess: Floats, shifts: Floats) -> _Fit | None:
        columns, rows = self._places.astype(int).T
        texture = cv2.blur(cv2.absdiff(before, np.full_like(before, 128)), (PATCH, PATCH))
        strength = texture[rows, columns].astype(np.float32)
        useful = strength > max(MIN_TEXTURE, 0.25 * strength.max(initial=0))
        places, strength = self._places[useful], strength[useful]
        if len(places) < MIN_PATCHES:
            return None
        foretold = places @ guess[:2, :2].T + guess[:2, 2]
        usual = (foretold - places).mean(axis=0)
        starts = [foretold] + [foretold + s for s in shifts - usual if np.abs(s).max() > 1.5]
        best = None
        for start in starts:
            fit = _follow(before, now, places, start.astype(np.float32), strength)
            if fit and start is not foretold:
                fit = fit._replace(misfit=fit.misfit * SURPRISE)
            if fit and fit.misfit < (best.misfit if best else MAX_MISFIT):
                best = fit
        return best


def _peaks(before: Floats, now: Floats) -> Floats:
    """The likeliest shifts between two pictures, from their spectra."""
    cross = cv2.mulSpectrums(now, before, 0, conjB=True)
    waves = cross.view(np.complex64)
    whitened = (waves * (1 / (np.abs(waves) + np.float32(1)))).view(np.float32)
    surface = cv2.blur(np.fft.fftshift(cv2.idft(whitened, flags=cv2.DFT_REAL_OUTPUT)), (3, 3))
    peaks = []
    for _ in range(PEAKS):
        peaks.append(cv2.minMaxLoc(surface)[3])
        cv2.circle(surface, peaks[-1], 3, (0,), -1)
    return np.subtract(peaks, np.array(surface.shape[::-1]) // 2)


def _follow(
    before: Pixels, now: Pixels, places: Floats, start: Floats, strength: Floats
) -> _Fit | None:
    """Slide each patch from `start` to its nearest match, and fit one motion to most of them."""
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        before, now, places, start, winSize=(PATCH, PATCH), maxLevel=0, criteria=stop,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )  # fmt: skip
    misfits = np.where(found.ravel() > 0, errors.ravel() / strength, 2)
    good = misfits < MAX_MISFIT
    if good.sum() < MIN_PATCHES:
        return None
    matrix, agreeing = cv2.estimateAffine2D(places[good], ends[good], ransacReprojThreshold=1.5)
    if matrix is None or agreeing.sum() < MIN_PATCHES:
        return None
    if np.abs(matrix[:, :2] - STILL[:2, :2]).max() > 0.15:  # no camera turns that fast
        return None
    return _Fit(float(np.quantile(misfits, 0.4)), np.vstack([matrix, STILL[2]]))
