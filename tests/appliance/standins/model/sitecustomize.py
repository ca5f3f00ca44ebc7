"""Makes a model go wrong after a few runs, if its file ends in `:raise`, `:abort` or `:slow`."""

import os
import time

from ai_edge_litert import interpreter

GOOD_RUNS = 5


class Interpreter(interpreter.Interpreter):
    def __init__(self, model_content, **options):
        super().__init__(model_content=model_content, **options)
        self._fault, self._runs = model_content.rpartition(b":")[2], 0

    def invoke(self):
        self._runs += 1
        if self._runs > GOOD_RUNS:
            if self._fault == b"raise":
                raise RuntimeError("Node number 7 (CONV_2D) failed to invoke.")
            if self._fault == b"abort":
                os.abort()
            if self._fault == b"slow":
                time.sleep(0.15)
        super().invoke()


interpreter.Interpreter = Interpreter
