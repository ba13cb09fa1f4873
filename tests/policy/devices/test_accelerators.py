"""What is said of an `extends` that leads nowhere."""

import pytest

from tests.engine.builders import cluster_policy, policy, settings_of


@pytest.mark.parametrize(
    ("extends", "fault"),
    [
        ("a1OO", "extends 'a1OO', but no accelerator has that name; did you mean a100?"),
        ("zzz", "extends 'zzz', but no accelerator has that name"),
        ("big", "extends 'big', but no earlier policy defines that name, and in this policy it makes a loop"),
        (
            "local",
            "extends 'local', which only a later policy defines; define it in this policy or an earlier one",
        ),
    ],
)
def test_the_fault_names_the_cause(extends, fault):
    fleet = cluster_policy({"accelerators": {"a100": {}, "big": {"extends": extends}}})
    settings = settings_of(fleet, policy({"accelerators": {"local": {}}}))

    assert settings.accelerators["big"].fault == fault
