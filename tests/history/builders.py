from itertools import count

from podtailor.history.runs import DAY_SECONDS, Run, SizedTask
from podtailor.policy.spec.profile import Asked

MI, GI = 2**20, 2**30
ASKED = Asked(8000, 64 * GI)
TASK = SizedTask("vision", "vision", "production", "train", ASKED)
_DAY_ZERO = 20_000
_numbers = count()


def run(peak_gi=10, *, day=0, cores=1, seconds=600, killed_at_gi=None, pod=None):
    ended = (_DAY_ZERO + day) * DAY_SECONDS + 43_200
    killed_at = None if killed_at_gi is None else killed_at_gi * GI
    millicores = None if cores is None else round(cores * 1000)
    return Run(pod or f"pod-{next(_numbers)}", ended, seconds, round(peak_gi * GI), millicores, killed_at)
