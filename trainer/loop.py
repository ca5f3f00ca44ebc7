"""The training loop: paced by a budget, and resumed from its checkpoint."""

import io
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from haulcam.arrays import Floats
from haulcam.errors import HaulcamError
from haulcam.files import write_atomically
from haulcam.progress import progress_bar
from trainer.compose import Composer
from trainer.loss import detection_loss

log = logging.getLogger(__name__)

BATCH = 16
PEAK_RATE = 4e-3
WARM_UP_STEPS = 60
GENTLE_FROM = 0.85
"""The share of training after which pictures stay close to real ones."""
CHECKPOINT_EVERY_S = 60
REPORTS = 10


class Budget(NamedTuple):
    """Training ends when either is spent, earlier runs included."""

    seconds: float
    pictures: float = math.inf


class Training:
    """A model, its optimiser and the time spent on it so far."""

    def __init__(self, model: keras.Model, checkpoint: Path) -> None:
        joined = keras.layers.Concatenate()([model.output["boxes"], model.output["logits"]])
        self._stride = model.input.shape[1] // joined.shape[1]
        self._model = keras.Model(model.input, joined)
        optimiser = keras.optimizers.AdamW(PEAK_RATE, weight_decay=0.01, global_clipnorm=10.0)
        optimiser.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
        optimiser.build(self._model.trainable_variables)
        self._model.compile(optimiser, detection_loss, jit_compile=False)
        self._variables = [*self._model.weights, *optimiser.variables]
        self._checkpoint = checkpoint
        self.spent_s = 0.0
        if checkpoint.exists():
            self._restore()
            log.info("Resuming from %s, after %.1f minutes", checkpoint, self.spent_s / 60)

    @property
    def steps(self) -> int:
        return int(self._model.optimizer.iterations.numpy())

    def run(self, composer: Composer, budget: Budget, validate: Callable[[], float]) -> None:
        """Train until the budget is spent. The learning rate falls as it goes."""

        def spent() -> float:
            return max(self.spent_s / budget.seconds, self.steps * BATCH / budget.pictures)

        started = time.monotonic() - self.spent_s
        saved_s, done = self.spent_s, spent()
        losses = []
        with progress_bar("Training", 1) as show, ThreadPoolExecutor(1) as feeder:
            coming = feeder.submit(self._batch, composer, gentle=False)
            while done < 1:
                batch = coming.result()
                coming = feeder.submit(self._batch, composer, gentle=done > GENTLE_FROM)
                losses.append(self._learn(batch, done))
                self.spent_s = time.monotonic() - started
                before, done = done, spent()
                show(done)
                if self.spent_s - saved_s > min(CHECKPOINT_EVERY_S, budget.seconds / 4):
                    saved_s = self.spent_s
                    self._save()
                if int(before * REPORTS) < int(done * REPORTS) < REPORTS:
                    # In a short run, validating would take the time that training needs.
                    long_run = self.spent_s / done > 180
                    score = f", validation mAP50 {validate():.1f}" if long_run else ""
                    log.info("%3d%%: %d pictures, loss %.3f%s", 100 * done, self.steps * BATCH,
                             np.mean(losses), score)  # fmt: skip
                    losses.clear()
        self._save()

    def _learn(self, batch: tuple[Floats, Floats], done: float) -> float:
        warmth = min(1, (self.steps + 1) / WARM_UP_STEPS)
        decay = 0.505 + 0.495 * math.cos(math.pi * done)
        self._model.optimizer.learning_rate = PEAK_RATE * warmth * decay
        self._model.reset_metrics()
        loss = float(self._model.train_on_batch(*batch))
        if not math.isfinite(loss):
            raise HaulcamError("training diverged; run the command again to resume")
        return loss

    def _batch(self, composer: Composer, gentle: bool) -> tuple[Floats, Floats]:
        pictures = [composer.compose(gentle) for _ in range(BATCH)]
        most = max(1, *(len(picture.xyxy) for picture in pictures))
        truth = np.full((BATCH, most, 5), -1, np.float32)
        for rows, picture in zip(truth, pictures, strict=True):
            rows[: len(picture.xyxy)] = np.c_[picture.xyxy / self._stride, picture.class_id]
        return np.array([picture.rgb for picture in pictures], np.float32), truth

    def _save(self) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, *(variable.numpy() for variable in self._variables), spent_s=self.spent_s)
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._checkpoint, buffer.getvalue())

    def _restore(self) -> None:
        try:
            with np.load(self._checkpoint) as saved:
                for number, variable in enumerate(self._variables):
                    variable.assign(saved[f"arr_{number}"])
                self.spent_s = float(saved["spent_s"])
        except Exception as error:
            raise HaulcamError(
                f"{self._checkpoint}: damaged checkpoint; delete it to start again"
            ) from error
