"""One virtual environment for each Flyte SDK that podtailor-flyte supports.

python -m tests.sdk.environments         make them all now, not at the first test
python -m tests.sdk.environments lock    pin their dependencies again
"""

import fcntl
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
LOCKS = Path(__file__).parent / "locks"
CACHE = ROOT / ".cache" / "sdk"

PLUGINS = [
    f"flytekitplugins-{name}==1.16.31"
    for name in ("kfmpi", "kfpytorch", "kftensorflow", "pod", "ray", "spark")
]
REQUIREMENTS = {
    "flytekit-1.15": ["flytekit==1.15.4", "kubernetes"],
    "flytekit-1.16": ["flytekit==1.16.31", "kubernetes", *PLUGINS, "pyspark-client"],
    "flyte-2": ["flyte==2.12.1", "kubernetes", "flyteplugins-pytorch==2.12.1", "flyteplugins-ray==2.12.1"],
}
# Gigabytes that the plugins need only to run a task. Spark's client alone is enough to define one.
LEFT_OUT = ["ray", "pyspark", "torch"]


def python(name):
    """The environment's interpreter. The environment is made again whenever its lock changes."""
    lock, home = LOCKS / f"{name}.lock", CACHE / name
    wanted = hashlib.sha256(lock.read_bytes() + sys.version.encode()).hexdigest()
    stamp = home / "lock.sha256"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.mutex").open("w") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)  # two test runs may share one checkout
        if not stamp.exists() or stamp.read_text() != wanted:
            _uv("venv", "--clear", "--python", sys.executable, home)
            _uv("pip", "sync", "--python", home, lock)
            stamp.write_text(wanted)
    return home / "bin" / "python"


def lock():
    with tempfile.TemporaryDirectory() as folder:
        excludes = Path(folder, "excludes.txt")
        excludes.write_text("\n".join(LEFT_OUT))
        options = ["--universal", "--python-version=3.11", "--no-header", "--no-annotate"]
        for name, requirements in REQUIREMENTS.items():
            files = [f"--excludes={excludes}", f"--output-file={LOCKS / name}.lock"]
            _uv("pip", "compile", "-", *options, *files, text="\n".join(requirements))


def _uv(*arguments, text=None):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], input=text, text=True, check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["lock"]:
            lock()
        case []:
            for name in REQUIREMENTS:
                print(python(name))
        case _:
            sys.exit(__doc__)
