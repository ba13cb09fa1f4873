"""Limits the CPU time of one decision, so that a costly pod can't hold up the server's event loop."""

import math
from time import monotonic, thread_time


class BudgetSpent(Exception):
    """The decision has used its budget. Only the caller that set the budget should catch this."""


class Budget:
    """An allowance of the calling thread's CPU time, counted from when the budget is made."""

    __slots__ = ("_cpu_deadline", "_earliest_end")

    def __init__(self, seconds: float) -> None:
        self._cpu_deadline = thread_time() + seconds
        self._earliest_end = monotonic() + seconds

    def check(self) -> None:
        """Raise BudgetSpent if the allowance is used up. This is cheap enough to call in any loop."""
        # CPU time takes a system call to read. It never runs faster than the wall clock, so ask that first.
        if monotonic() < self._earliest_end:
            return
        seconds_left = self._cpu_deadline - thread_time()
        if seconds_left <= 0:
            raise BudgetSpent
        self._earliest_end = monotonic() + seconds_left

    def refuse_slow_step(self) -> None:
        """Raise BudgetSpent unless this is UNLIMITED. Call it before long work that has no checks."""
        if self is not UNLIMITED:
            raise BudgetSpent


UNLIMITED = Budget(math.inf)
