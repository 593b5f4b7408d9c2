"""Tells how a run differs from the one that made a folder's clips."""

from collections.abc import Iterator, Mapping
from typing import Any

# How a user would ask for each part of a description.
_OPTIONS = {
    "size_px": "--size",
    "rate_hz": "--rate",
    "max_offset_s": "--max-offset",
    "pause_s": "--pause",
    "longest_s": "--max-duration",
    "pickle_landmarks": "--pickle-landmarks",
}
# Adding these changes only the manifests. Forgetting them would put the test clips in train.
MANIFEST_OPTIONS = ("splits", "sentencepiece")


def setting_differences(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Such as `--preset av-hubert (now plain)`. What the folder did not record is not compared."""
    for name, value in now.items():
        before = earlier.get(name, value)
        if name == "root" or before == value or (name in MANIFEST_OPTIONS and not before):
            continue
        yield f"{_OPTIONS.get(name, f'--{name}')} {_in_words(before)} (now {_in_words(value)})"
        if name == "preset":
            return  # The other differences follow from it.


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unset" if value in (None, "") else str(value)
