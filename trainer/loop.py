"""The one training loop: paced by a budget, and resumed from its checkpoint."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from haulcam.errors import HaulcamError
from haulcam.progress import progress_bar
from trainer import checkpoint
from trainer.cluster import Cluster
from trainer.feeder import Batch, Source, feeding

log = logging.getLogger(__name__)

WARM_UP_STEPS = 60
CHECKPOINT_EVERY_S = 60
REPORTS = 10
LONG_S = 1200
"""In a shorter run, validating on the way would take time that training needs."""
DIVERGED = "training diverged; run the command again to resume"


class Budget(NamedTuple):
    """Training ends when either is spent, earlier runs included."""

    seconds: float
    pictures: float = math.inf


@dataclass(frozen=True)
class Lesson:
    """A network, and what it is to learn."""

    build: Callable[[], keras.Model]
    loss: Callable[[Any, Any], Any]
    """Of a batch's truth and the network's outputs, which may be in half precision."""
    source: Source
    peak_rate: float = 4e-3
    coach: Callable[[keras.Model], keras.Model] = lambda network: network
    """Wraps the network in whatever only training needs."""
    note: bytes = b""
    """Kept in the checkpoint."""
    seed: int = 0


class Training:
    """A lesson under way: the network, its optimiser, and the time spent so far."""

    def __init__(self, lesson: Lesson, path: Path, cluster: Cluster) -> None:
        self._lesson, self._path, self._cluster = lesson, path, cluster
        keras.utils.set_random_seed(lesson.seed)
        keras.config.set_dtype_policy(cluster.policy)
        try:
            with cluster.strategy.scope():
                self._network = lesson.build()
                self._model = lesson.coach(self._network)
                self._adam = keras.optimizers.AdamW(weight_decay=0.01, global_clipnorm=10.0)
                self._adam.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
                # float16 has so little range that small gradients vanish unless they are scaled.
                scaled = cluster.precision == "float16"
                self._optimiser = (
                    keras.optimizers.LossScaleOptimizer(self._adam) if scaled else self._adam
                )
                self._optimiser.build(self._model.trainable_variables)
        finally:
            keras.config.set_dtype_policy("float32")
        own = set(map(id, self._network.weights))
        extra = [weight for weight in self._model.trainable_weights if id(weight) not in own]
        self._groups = {"network": self._network.weights, "state": [*extra, *self._adam.variables]}
        self.spent_s, self.pictures = 0.0, 0
        self._restore()

    def copy_to(self, network: keras.Model) -> None:
        """Give the weights to a float32 network of the same design, to score or convert."""
        network.set_weights(self._network.get_weights())

    def run(self, budget: Budget, validate: Callable[[], str] | None = None) -> None:
        """Train until the budget is spent. The learning rate falls as it goes."""
        cluster = self._cluster
        started = time.monotonic() - self.spent_s

        def spent() -> float:
            share = max(self.spent_s / budget.seconds, self.pictures / budget.pictures)
            return float(cluster.as_first_has_it(np.float64(share)))

        saved_s, done, losses = self.spent_s, spent(), []
        if done >= 1:
            self._save()  # the note may have changed
            return
        seed = self._lesson.seed, self.pictures, cluster.worker
        step = None
        with (
            progress_bar("Training", 1) as show,
            feeding(self._lesson.source, cluster.batch, cluster.feeders, seed) as take,
        ):
            while done < 1:
                batches = [take(done) for _ in range(cluster.devices)]
                step = step or self._compiled(batches[0])
                self._set_rate(done)
                losses.append(float(step(batches)))
                if not math.isfinite(losses[-1]):
                    raise HaulcamError(DIVERGED)
                self.spent_s = time.monotonic() - started
                self.pictures += cluster.batch * cluster.strategy.num_replicas_in_sync
                before, done = done, spent()
                show(done)
                if self.spent_s - saved_s > min(CHECKPOINT_EVERY_S, budget.seconds / 4):
                    saved_s = self.spent_s
                    self._save()
                if int(before * REPORTS) < int(done * REPORTS) < REPORTS:
                    score = f", {validate()}" if validate and self.spent_s / done > LONG_S else ""
                    log.info("%3d%%: %d pictures, loss %.3f%s", 100 * done, self.pictures,
                             np.mean(losses), score)  # fmt: skip
                    losses.clear()
        for statistic in self._network.non_trainable_weights:  # each machine has kept its own
            statistic.assign(cluster.as_first_has_it(statistic.numpy()))
        self._save()
        log.info("Trained on %d pictures in %.1f minutes", self.pictures, self.spent_s / 60)

    def _set_rate(self, done: float) -> None:
        warmth = min(1, (int(self._adam.iterations.numpy()) + 1) / WARM_UP_STEPS)
        decay = 0.505 + 0.495 * math.cos(math.pi * done)
        self._adam.learning_rate = self._lesson.peak_rate * warmth * decay

    def _compiled(self, example: Batch) -> Any:
        """One step as a graph, from a batch for each of this machine's devices to the mean loss."""
        strategy, model, optimiser = self._cluster.strategy, self._model, self._optimiser
        pictures, truth = example
        truth_shape = [None if axis == 1 else n for axis, n in enumerate(truth.shape)]
        spec = (
            tf.TensorSpec(pictures.shape, pictures.dtype),
            tf.TensorSpec(truth_shape, truth.dtype),
        )

        def learn(pixels: Any, truth: Any) -> Any:
            with tf.GradientTape() as tape:
                outputs = model(tf.cast(pixels, tf.float32), training=True)
                loss = self._lesson.loss(truth, outputs)
                loss = (loss + sum(model.losses)) / strategy.num_replicas_in_sync
                scaled = optimiser.scale_loss(loss)
            weights = model.trainable_weights
            optimiser.apply(tape.gradient(scaled, weights), weights)
            return loss

        def everywhere(batches: list[Any]) -> Any:
            dealt = strategy.experimental_distribute_values_from_function(
                lambda context: batches[context.replica_id_in_sync_group - self._cluster.worker]
            )
            return strategy.reduce("SUM", strategy.run(learn, dealt), axis=None)

        return tf.function(everywhere, [[spec] * self._cluster.devices], autograph=False)

    def _save(self) -> None:
        groups = {name: [x.numpy() for x in group] for name, group in self._groups.items()}
        if not all(np.isfinite(weights).all() for weights in groups["network"]):
            raise HaulcamError(DIVERGED)
        progress = [self.spent_s, self.pictures]
        checkpoint.save(self._path, self._lesson.note, progress=progress, **groups)

    def _restore(self) -> None:
        """Resume from the first machine's checkpoint, whatever the others have."""
        agreed = self._cluster.as_first_has_it
        if not agreed(np.int32(self._path.exists())):
            return

        def read(name: str, like: list[Any]) -> list[Any]:
            saved = like if self._cluster.worker else checkpoint.read_group(self._path, name, like)
            return [agreed(array) for array in saved]

        for name, group in self._groups.items():
            for variable, value in zip(group, read(name, [x.numpy() for x in group]), strict=True):
                variable.assign(value)
        spent_s, pictures = read("progress", [np.float64(0), np.int64(0)])
        self.spent_s, self.pictures = float(spent_s), int(pictures)
        log.info("Resuming from %s, after %.1f minutes", self._path, self.spent_s / 60)
