"""Waits that grow with each failure, and that keep a fleet from retrying in step."""

import random


class Backoff:
    def __init__(self, first_s: float) -> None:
        self._first_s = self._next_s = first_s

    def wait_s(self, longest_s: float) -> float:
        wait_s = min(self._next_s, longest_s)
        self._next_s = 2 * wait_s
        return wait_s * random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next_s = self._first_s
