import threading
import time

import pytest

from podtailor.engine.budget import Budget, BudgetSpent

SECONDS = 0.05


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_a_budget_is_spent_only_by_its_own_threads_cpu_time():
    budget, other = Budget(SECONDS), threading.Thread(target=burn, args=(2 * SECONDS,))
    other.start()
    other.join()
    budget.check()

    burn(SECONDS)
    with pytest.raises(BudgetSpent):
        budget.check()
