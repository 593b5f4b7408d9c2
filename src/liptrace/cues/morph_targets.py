"""Weights of morph targets over time, as JSON: ARKit's blend shapes, or the Oculus visemes."""

import json
from collections.abc import Mapping
from pathlib import Path

from liptrace.core.arrays import Floats

DECIMALS = 4


def morph_target_json(
    times: Floats, weights: Mapping[str, Floats], sound_file: Path, rate_hz: float
) -> str:
    """One JSON object, with a curve on each line."""

    def listed(values: Floats) -> str:
        return json.dumps(values.astype(float).round(DECIMALS).tolist())

    metadata = {"soundFile": str(sound_file.absolute()), "frameRate": rate_hz}
    rows = ",\n".join(f'    "{name}": {listed(values)}' for name, values in weights.items())
    return (
        f'{{\n  "metadata": {json.dumps(metadata)},\n  "times": {listed(times)},\n'
        f'  "blendShapes": {{\n{rows}\n  }}\n}}\n'
    )
