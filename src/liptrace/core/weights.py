"""Loads the shipped networks."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.arrays import Array

SHIPPED_FOLDER = Path(__file__).parent.parent / "weights"
# Training calibrates and tries new weights in a folder of its own, before they are installed.
WEIGHTS_FOLDER = Path(os.environ.get("LIPTRACE_WEIGHTS", SHIPPED_FOLDER))
REUSED_BYTES = 4 << 20


@cache
def network(name: str, *, reuses_buffers: bool = False) -> Callable[..., list[Array]]:
    """A shipped network as a function from its inputs to its outputs.

    `reuses_buffers` is for many large inputs of bounded size, which would fragment the heap.
    """
    import onnxruntime

    # For programs that loaded it before liptrace, and for Windows builds that ignore the variable.
    onnxruntime.disable_telemetry_events()
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands
    # each call's buffers back to the system, and their page faults double the time of a photo.
    np.empty(REUSED_BYTES, np.uint8)
    options = onnxruntime.SessionOptions()
    # These nets take well under a millisecond: more threads would only fight the decoder.
    options.intra_op_num_threads = 1
    # The arena would keep the largest picture's buffers for good.
    options.enable_cpu_mem_arena = reuses_buffers
    options.enable_mem_pattern = not reuses_buffers
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        WEIGHTS_FOLDER / f"{name}.onnx", options, providers=["CPUExecutionProvider"]
    )
    outputs = [output.name for output in session.get_outputs()]
    inputs = [one.name for one in session.get_inputs()]
    return lambda *values: session.run(outputs, dict(zip(inputs, values, strict=True)))


def weights_digest() -> str:
    """Changes with any network or constant, and so tells when kept results are stale."""
    files = sorted(WEIGHTS_FOLDER.glob("*.*"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@cache
def calibration(name: str) -> dict[str, Any]:
    """The constants that turn a network's outputs into probabilities."""
    return json.loads((WEIGHTS_FOLDER / f"{name}.json").read_text(encoding="utf-8"))
