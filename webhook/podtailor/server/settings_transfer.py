"""Carries a review's settings to a worker process, which has no catalog of its own."""

import pickle
from collections.abc import Callable
from typing import Any

from podtailor.kube.tree import Json
from podtailor.policy.catalog.profiles import TaskProfiles
from podtailor.policy.catalog.settings import Settings

# A worker keeps its latest settings, with all that it has compiled of them, up to this many pickled bytes.
# Compiled forms take tens of times as much.
MAX_KEPT_BYTES = 2**20

_kept: dict[bytes, Settings] = {}  # the least recently used first


class SettingsForWorker:
    """An argument that arrives in the worker as Settings. They are pickled only when the work is sent."""

    def __init__(self, settings: Settings, outline: Json) -> None:
        self._settings, self._outline = settings, outline

    def __reduce__(self) -> tuple[Callable[..., Settings], tuple[Any, ...]]:
        return _receive, (pickle.dumps(self._settings), self._settings.profiles_of(self._outline))


def _receive(pickled: bytes, profiles: TaskProfiles) -> Settings:
    settings: Settings = _kept.pop(pickled) if pickled in _kept else pickle.loads(pickled)
    settings.use_profiles(profiles)
    _kept[pickled] = settings
    while len(_kept) > 1 and sum(map(len, _kept)) > MAX_KEPT_BYTES:
        del _kept[next(iter(_kept))]
    return settings
