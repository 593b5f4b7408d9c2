"""Features as one CSV table."""

from pathlib import Path

from liptrace.core.errors import AnyPath
from liptrace.features.result import FEATURE_WRITERS, Features


def write_feature_csv(path: AnyPath, features: Features) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    FEATURE_WRITERS[".csv"](features, Path(path))
