"""`python -m podtailor_flyte`, which is the `podtailor-flyte` command."""

import re
import sys

from podtailor_flyte._cli.main import main

if __name__ == "__main__":
    words = sys.argv[1:]
    # In `preview gpu=1`, the first word is a task's name and not the subcommand.
    if len(words) > 1 and re.match(r"\w[\w-]*=", words[1]) and words[0] in ("preview", "recover"):
        words.insert(0, "annotations")
    sys.exit(main(words))
