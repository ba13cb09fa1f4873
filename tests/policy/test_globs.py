import random
import re
from fnmatch import fnmatchcase

import pytest

from podtailor.policy.globs import GlobIndex, example_of, matches, matches_any

# fnmatch drops an empty range such as `b-a`, and then takes a `!` that follows it for a negation.
MISREAD_BY_FNMATCH = re.compile(r"\[(.-.)+!")


def test_globs_mean_what_they_mean_to_fnmatch():
    chance, matched = random.Random(1), 0
    parts = [*"abc**?[[]]!--^\\é\n", "[a-c]", "[!b]"]
    for _ in range(4000):
        glob = "".join(chance.choices(parts, k=chance.randrange(8)))
        if MISREAD_BY_FNMATCH.search(glob):
            continue
        for _ in range(12):
            name = "".join(chance.choices(glob + "ab", k=chance.randrange(5)))
            assert matches(name, glob) == fnmatchcase(name, glob), (name, glob)
            matched += matches(name, glob)
    assert matched > 2000


@pytest.mark.parametrize(("name", "expected"), [("train模", True), ("traina", False), ("train", False)])
def test_a_class_of_wide_ranges_compiles_nothing(name, expected, monkeypatch):
    monkeypatch.setattr(re, "_compile", None)
    found = matches(name, "train[" + "".join(f"b-{chr(0xFE00 - n)}" for n in range(150)) + "]")
    monkeypatch.undo()
    assert found is expected


def test_a_long_name_is_matched_against_each_glob():
    name = "a" * 5000 + "b"
    assert matches_any(name, ["*[c]", "*a?a" * 100 + "*[b]"])
    assert not matches_any(name, ["*[c]", "*a?a" * 100 + "*[!b]"])
    assert not matches_any(name, [])


def test_the_index_finds_what_trying_every_glob_would():
    rng = random.Random(20)
    pieces = ["a", "b", "-", "*", "?", "[ab]", "[!a]", "[", "]"]
    globs = ["".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(300)]
    index = GlobIndex((glob, glob) for glob in globs)
    for name in ["".join(rng.choices("ab-[]", k=rng.randrange(5))) for _ in range(200)]:
        assert sorted(index.find(name)) == sorted(glob for glob in globs if fnmatchcase(name, glob))


@pytest.mark.parametrize("glob", ["vision", "*-prod", "team-??", "[!a-z]*[x-z]", "a*b*"])
def test_a_globs_example_matches_it(glob):
    assert fnmatchcase(example_of(glob), glob)
