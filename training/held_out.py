"""The talking clips that the towers never train on, since the sync model is fitted on them."""

import zlib
from pathlib import Path


def is_held_out(group: str, name: str) -> bool:
    """The dev clips, AVSpeech and an eighth of the vlogs. `group` is such as "train-chalearn"."""
    is_spared = group == "train-chalearn" and zlib.crc32(name[:11].encode()) % 8 == 0
    return is_spared or group.startswith(("dev", "train-avspeech"))


def held_out_paths(data: Path) -> list[Path]:
    paths = sorted([*data.glob("av/dev/*/*"), *data.glob("av/train/*/*")])
    return [path for path in paths if is_held_out("-".join(path.parts[-3:-1]), path.stem)]
