"""Lip tracks, lip features and lip sync from talking video."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from liptrace.core.corpus_settings import Filters
    from liptrace.core.errors import InputError, LiptraceError, OutputError, UsageError
    from liptrace.core.features import Features
    from liptrace.core.track import Track
    from liptrace.correlate.cca import CCA
    from liptrace.correlate.conditional import ConditionalModel
    from liptrace.faces.shape.model import ShapeModel
    from liptrace.jobs.analyze import Analysis, analyze
    from liptrace.jobs.corpus import Corpus, process_corpus
    from liptrace.jobs.cues import estimate_lips
    from liptrace.jobs.features import extract_features
    from liptrace.jobs.load import load
    from liptrace.jobs.repair import Repair, RepairDeclined, repair_sync
    from liptrace.jobs.speakers import find_speakers
    from liptrace.jobs.study import Study, study
    from liptrace.jobs.sync import measure_sync
    from liptrace.jobs.track import track_faces
    from liptrace.sync.result import SyncResult
    from liptrace.sync.speakers import Speaker, Speakers

__all__ = [
    "CCA",
    "Analysis",
    "ConditionalModel",
    "Corpus",
    "Features",
    "Filters",
    "InputError",
    "LiptraceError",
    "OutputError",
    "Repair",
    "RepairDeclined",
    "ShapeModel",
    "Speaker",
    "Speakers",
    "Study",
    "SyncResult",
    "Track",
    "UsageError",
    "analyze",
    "estimate_lips",
    "extract_features",
    "find_speakers",
    "load",
    "measure_sync",
    "process_corpus",
    "repair_sync",
    "study",
    "track_faces",
]

# ONNX Runtime reports its use to its maker, under a lasting device id, unless told before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Each name is imported on first use, so that `import liptrace` and `--help` cost nothing.
_NAMES_BY_MODULE = {
    "core.corpus_settings": ("Filters",),
    "core.errors": ("InputError", "LiptraceError", "OutputError", "UsageError"),
    "core.features": ("Features",),
    "core.track": ("Track",),
    "correlate.cca": ("CCA",),
    "correlate.conditional": ("ConditionalModel",),
    "faces.shape.model": ("ShapeModel",),
    "jobs.analyze": ("Analysis", "analyze"),
    "jobs.corpus": ("Corpus", "process_corpus"),
    "jobs.cues": ("estimate_lips",),
    "jobs.features": ("extract_features",),
    "jobs.load": ("load",),
    "jobs.repair": ("Repair", "RepairDeclined", "repair_sync"),
    "jobs.speakers": ("find_speakers",),
    "jobs.study": ("Study", "study"),
    "jobs.sync": ("measure_sync",),
    "jobs.track": ("track_faces",),
    "sync.result": ("SyncResult",),
    "sync.speakers": ("Speaker", "Speakers"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("liptrace")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"liptrace.{module}"), name)
    raise AttributeError(f"module 'liptrace' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
