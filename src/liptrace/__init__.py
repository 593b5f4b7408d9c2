"""Lip tracks, lip features and lip sync from talking video."""

import os
from typing import Any

import lazy_loader

# ONNX Runtime reports its use to its maker, under a lasting device id, unless told before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi are imported on first use, so that `--help` costs nothing.
_exported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("liptrace")
    return _exported(name)
