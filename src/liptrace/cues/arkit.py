"""Blend shapes under ARKit's names, as JSON."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from liptrace.core.arrays import Floats

DECIMALS = 4


def arkit_lines(
    times: Floats, shapes: Mapping[str, Floats], sound_file: Path, rate_hz: float
) -> Iterator[str]:
    """One JSON object, with a curve on each line."""

    def listed(values: Floats) -> str:
        return json.dumps(values.astype(float).round(DECIMALS).tolist())

    metadata = {"soundFile": str(sound_file.absolute()), "frameRate": rate_hz}
    yield f'{{\n  "metadata": {json.dumps(metadata)},\n  "times": {listed(times)},\n'
    yield '  "blendShapes": {\n'
    for number, (name, values) in enumerate(shapes.items(), 1):
        yield f'    "{name}": {listed(values)}{"," * (number < len(shapes))}\n'
    yield "  }\n}\n"
