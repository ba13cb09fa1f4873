"""Why a task's pod ended, read from the status that Kubernetes gave it."""

from enum import StrEnum

# The `podtailor.io/failures` note keeps this many causes, the most recent ones.
MAX_CAUSES = 16


class Cause(StrEnum):
    """Why an attempt failed. Policies and the `podtailor.io/failures` note use these names."""

    OUT_OF_MEMORY = "OutOfMemory"
    OUT_OF_DISK = "OutOfDisk"
    NODE_LOST = "NodeLost"
    ERROR = "Error"
    UNKNOWN = "Unknown"
