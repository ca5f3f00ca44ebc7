"""What training runs on: a CPU, one GPU, several, or several machines."""

import ctypes
import os
import sys
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from haulcam.errors import HaulcamError

MAX_FEEDERS = 16
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Cluster:
    """TensorFlow's distribution strategy, and the settings that suit the hardware."""

    strategy: Any
    worker: int
    """The number of this machine's first device in the cluster; 0 on the first machine."""
    devices: int
    """On this machine."""
    precision: str
    batch: int
    """Pictures a step on each device."""
    feeders: int

    @classmethod
    def find(
        cls, precision: str | None = None, batch: int | None = None, feeders: int | None = None
    ) -> "Cluster":
        """Call this before any other use of TensorFlow. `TF_CONFIG` names the other machines."""
        _keep_freed_memory()
        gpus = len(tf.config.list_physical_devices("GPU"))
        strategy, worker = tf.distribute.get_strategy(), 0
        if os.environ.get("TF_CONFIG"):
            try:
                strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise HaulcamError(f"TF_CONFIG does not describe a cluster ({error})") from error
            numbers = strategy.experimental_distribute_values_from_function(
                lambda context: context.replica_id_in_sync_group
            )
            worker = int(strategy.experimental_local_results(numbers)[0])
        elif gpus > 1:
            strategy = tf.distribute.MirroredStrategy()
        # A core composes pictures about as fast as eight cores learn from them.
        cores = os.cpu_count() or 1
        spare = min(max(cores - 1 if gpus else cores // 6, 1), MAX_FEEDERS)
        return cls(
            strategy,
            worker,
            max(gpus, 1),
            precision or ("float16" if gpus else "float32"),
            batch or (32 if gpus else 16),
            feeders or spare,
        )

    @property
    def policy(self) -> str:
        """The precision, as Keras names it. Weights are always kept in float32."""
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"

    def as_first_has_it(self, value: Any) -> Any:
        """The first machine's `value`. Every machine must call this at the same point."""
        if self.strategy.num_replicas_in_sync == 1:
            return value
        shares = self.strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(value * (context.replica_id_in_sync_group == 0))
        )
        return self.strategy.reduce("SUM", shares, axis=None).numpy()


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, which must clear it for the next step."""
    if sys.platform == "linux":
        for threshold in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(threshold, 2**30)
