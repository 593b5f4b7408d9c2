"""The training loop, its optimiser and the export to ONNX, shared by every net."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from liptrace.core.weights import WEIGHTS_FOLDER

REPORT_EVERY_STEPS = 500


def parse_arguments(description: str | None, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in WORK")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    # Two nets on a core each train faster than one after the other on two.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    return arguments


def conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(channels, channels), *conv(channels, channels)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.body(x))


def zeroed_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def crop_reader(size: tuple[int, int], widths: tuple[int, ...], outputs: int) -> nn.Sequential:
    """Grey (n, 1, height, width) crops in, `outputs` numbers each out."""
    first, second, third, hidden = widths
    return nn.Sequential(
        nn.InstanceNorm2d(1, eps=4.0),
        conv(1, first, 2, 5),
        conv(first, second, 2),
        Residual(second),
        conv(second, third, 2),
        Residual(third),
        conv(third, third, 2),
        nn.Flatten(),
        nn.Linear(third * size[0] * size[1] // 256, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        zeroed_linear(hidden, outputs),
    )


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al. 2024), in float32 and for convolutions."""

    def __init__(self, weights: Iterable[Tensor], lr: float, decay: float) -> None:
        super().__init__(weights, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.07)
            step = weight.grad.lerp(momentum, 0.93).flatten(1)
            step /= step.norm() + 1e-12
            for _ in range(4):
                gram = step @ step.T
                step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_(step.view(weight.shape), alpha=group["lr"])


def fit(
    net: nn.Module,
    batch_loss: Callable[[], Tensor],
    checkpoint: Path,
    steps: int,
    *,
    rate: float = 0.012,
    decay: float = 0.03,
    report: Callable[[], str] = str,
) -> None:
    inner = [p for p in net.parameters() if p.ndim > 1 and p[0].numel() >= len(p) and p.any()]
    rest = [p for p in net.parameters() if all(p is not q for q in inner)]
    optimisers = (Muon(inner, rate, decay), torch.optim.Adam(rest, rate / 4, (0.9, 0.99)))
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            o, lambda s: min((s + 1) / 60, 1, 1.3 * (1 - s / (steps or 1)))
        )
        for o in optimisers
    ]
    losses = []
    for step in range(1, steps + 1):
        net.train().zero_grad()
        loss = batch_loss()
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        losses.append(loss.item())
        if step % REPORT_EVERY_STEPS == 0 or step == steps:
            torch.save(net.eval().state_dict(), checkpoint)
            with torch.no_grad():
                recent = np.mean(losses[-REPORT_EVERY_STEPS:])
                print(f"{step} {time.process_time():.0f}s loss {recent:.4f} {report()}", flush=True)


def export(net: nn.Module, name: str, *examples: Tensor, free_axes: tuple[int, ...] = ()) -> None:
    names = [f"input{index}" for index in range(len(examples))]
    axes = {names[0]: {axis: f"axis{axis}" for axis in free_axes}}
    target = WEIGHTS_FOLDER / f"{name}.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            net.eval(), examples, target, input_names=names, dynamic_axes=axes, dynamo=False
        )


def stack(samples: Iterable[tuple[object, ...]]) -> list[Tensor]:
    """One float32 tensor for each field of the samples."""
    return [torch.from_numpy(np.array(field, np.float32)) for field in zip(*samples, strict=True)]
