"""Turns a shipped net's inner layers to 8 bits, which are faster and fit a core's cache."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnxruntime import quantization

from liptrace.core.arrays import Floats
from liptrace.core.weights import network
from training.release import staged

FEWEST_WEIGHTS = 1000
KEPT_PERCENT = 99.99
FEWEST_DENSE_WEIGHTS = 100_000


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterable[Sequence[Floats]]) -> None:
        self._feeds = (
            {f"input{index}": np.float32(values)[None] for index, values in enumerate(sample)}
            for sample in samples
        )

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


def quantise(name: str, samples: Iterable[Sequence[Floats]], *, clips: bool = False) -> None:
    """`samples` are typical inputs. The first and the last layers stay as they are.

    `clips` gives up the rarest activations for finer steps, which lessen the jitter.
    """
    methods = quantization.CalibrationMethod
    path = staged(f"{name}.onnx")
    graph = onnx.load(path).graph
    sizes = {weights.name: np.prod(weights.dims) for weights in graph.initializer}
    chosen, made = [], set()
    for node in graph.node:
        weight_count = max((sizes.get(one, 0) for one in node.input), default=0)
        if (
            (node.op_type == "Conv" and weight_count > FEWEST_WEIGHTS)
            or (node.op_type in ("Gemm", "MatMul") and weight_count > FEWEST_DENSE_WEIGHTS)
            or (node.op_type in ("Add", "Relu", "Flatten") and made.intersection(node.input))
        ):
            chosen.append(node.name)
            made.update(node.output)
    # Seven bits for the weights: processors without VNNI would saturate with eight.
    quantization.quantize_static(
        path,
        path,
        _Samples(samples),
        quantization.QuantFormat.QOperator,
        op_types_to_quantize=["Conv", "Gemm", "MatMul", "Add", "Relu", "Flatten"],
        nodes_to_quantize=chosen,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=methods.Percentile if clips else methods.MinMax,
        extra_options={"CalibPercentile": KEPT_PERCENT, "CalibTensorRangeSymmetric": False},
    )
    network.cache_clear()
