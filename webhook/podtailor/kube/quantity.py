"""Kubernetes quantities, parsed exactly."""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_LENGTH = 64
MAX_EXPONENT = 30
MAX_INT64 = 2**63 - 1

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_EXPONENTS = {suffix: 3 * power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)}
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_GRAMMAR = re.compile(rf"({_NUMBER})(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")
# Nearly every amount is one of these, which need no rounding and no cap.
_PLAIN_MILLI = {"m": 1, "": 1000, "Mi": 1000 * _BINARY["Mi"], "Gi": 1000 * _BINARY["Gi"]}
_PLAIN = re.compile(rf"([0-9]{{1,9}})({'|'.join(_PLAIN_MILLI)})")
_NEAR_MISS = re.compile(rf"({_NUMBER}) ?([KMGTPE])i?B?", re.IGNORECASE)


class QuantityError(ValueError):
    """The value is not a quantity. The message quotes it, and says how to write it."""


class Quantity(NamedTuple):
    text: str
    milli: int  # rounded away from zero, as the API server stores it
    is_whole: bool

    def __str__(self) -> str:
        return self.text

    def times(self, count: int) -> "Quantity":
        return from_milli(self.milli * count, binary=self.text.endswith("i"))


def parse_quantity(value: object) -> Quantity:
    if type(value) is str:
        return _parse(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise QuantityError("must be a quantity, such as 2, 500m or 16Gi")
    return _parse(str(value))


def milli_of(value: object) -> int | None:
    """Return a quantity in thousandths, or None for anything else, such as `auto` or a shell variable."""
    try:
        return parse_quantity(value).milli
    except QuantityError:
        return None


def is_same_amount(one: object, other: object) -> bool:
    return (milli := milli_of(one)) is not None and milli == milli_of(other)


@lru_cache(maxsize=2048)
def _parse(text: str) -> Quantity:
    if len(text) > MAX_LENGTH:
        raise QuantityError(f"{text[:20]!r}... is longer than a quantity's {MAX_LENGTH} characters")
    if plain := _PLAIN.fullmatch(text):
        milli = int(plain[1]) * _PLAIN_MILLI[plain[2]]
        return Quantity(text, milli, not milli % 1000)
    match = _GRAMMAR.fullmatch(text)
    if not match:
        near = _NEAR_MISS.fullmatch(text.strip())
        fix = f"{near[1]}{near[2].upper()}i" if near else "a number with an optional unit: 2, 500m, 16Gi"
        raise QuantityError(f"{text!r} is not a quantity; write {fix}")
    number, written_exponent, suffix = match.groups()
    exponent = int(written_exponent) if written_exponent else _EXPONENTS.get(suffix, 0)
    if abs(exponent) > MAX_EXPONENT:
        raise QuantityError(f"{text!r} has an exponent beyond ±{MAX_EXPONENT}")
    # The amount is digits / divisor. Integers are exact, and ten times as fast as Fraction.
    whole, _, decimals = number.lstrip("+-").partition(".")
    digits = int(whole + decimals) * 10 ** max(exponent, 0)
    divisor = 10 ** (len(decimals) + max(-exponent, 0))
    if suffix in _BINARY:
        digits = min(digits * _BINARY[suffix], MAX_INT64 * divisor)  # Kubernetes caps these silently
    milli = -(-digits * 1000 // divisor)
    return Quantity(text, -milli if number[0] == "-" else milli, digits % divisor == 0)


def from_milli(milli: int, *, binary: bool = False) -> Quantity:
    """Return the quantity for an amount in thousandths, spelt exactly, and in Ki, Mi, Gi... if `binary`."""
    units, remainder = divmod(milli, 1000)
    if remainder:
        return Quantity(f"{milli}m", milli, False)
    if binary and units:
        for suffix, factor in reversed(_BINARY.items()):
            if units % factor == 0:
                return Quantity(f"{units // factor}{suffix}", milli, True)
    return Quantity(str(units), milli, True)
