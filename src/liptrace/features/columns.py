"""The name and unit of every feature column."""

import re

from liptrace.core.text import claim_name
from liptrace.features.articulators import ARTICULATOR_NAMES
from liptrace.features.contour import DISTANCE_NAMES
from liptrace.features.measures import MEASURE_NAMES, MEASURE_POWERS
from liptrace.features.mfcc import MFCC_COUNT
from liptrace.features.modes import PART_POSE_NAMES, PartModes
from liptrace.features.pose import POSE_NAMES
from liptrace.features.result import Column
from liptrace.features.settings import FeatureSettings


def feature_columns(
    settings: FeatureSettings, length_unit: str, modes: PartModes | None
) -> dict[str, tuple[Column, ...]]:
    """The columns of each group that `settings` asks for."""
    measures = [
        Column(f"lips_{name}", length_unit if power == 1 else f"{length_unit}{power}")
        for name, power in zip(MEASURE_NAMES, MEASURE_POWERS, strict=True)
    ]
    columns = {
        "mfcc": [Column(f"mfcc_{index or 'energy'}", "ln") for index in range(MFCC_COUNT)],
        "shape": [Column(f"shape_{name}", length_unit) for name in DISTANCE_NAMES],
        "intensity": [
            Column(f"intensity_{index}", "grey") for index in range(settings.intensity_count)
        ],
        "flow": [
            Column(f"flow_{axis}_{index}", f"{length_unit}_per_s")
            for axis in "xy"
            for index in range(settings.flow_count)
        ],
        "lips": measures + [Column(f"{name}_velocity", f"{unit}_per_s") for name, unit in measures],
        "pose": [Column(f"pose_{name}", "deg") for name in POSE_NAMES],
        "confidence": [Column("confidence")],
        "face": [Column("face")],
        "articulators": [Column(f"articulators_{name}", length_unit) for name in ARTICULATOR_NAMES],
        "modes": [],
        "parts": [],
    }
    taken: set[str] = set()
    for part, own in zip(modes.layout.parts, modes.modes, strict=True) if modes else ():
        name = claim_name(re.sub(r"\W", "_", part.name), taken).replace("-", ".")
        columns["modes"] += [Column(f"modes_{name}_{n + 1}", "sd") for n in range(len(own.vectors))]
        columns["parts"] += [
            Column(f"parts_{name}_{what}", "deg" if what == "angle" else length_unit)
            for what in PART_POSE_NAMES
        ]
    return {group: tuple(columns[group]) for group in settings.groups}
