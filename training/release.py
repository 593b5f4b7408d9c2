"""Stages new weights in a work folder, and installs them as a last step.

    export LIPTRACE_WEIGHTS=$(python -m training.release stage WORK)
    ... train, export and calibrate; liptrace and the benchmarks now use the staged weights ...
    python -m training.release install WORK

Each shipped network keeps a half-precision checkpoint in `training/checkpoints`, with a manifest.
"""

import argparse
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import Tensor

from liptrace.core.files import atomic_output
from liptrace.core.marks import checksum
from liptrace.core.weights import SHIPPED_FOLDER, WEIGHTS_FOLDER

CHECKPOINTS = Path(__file__).parent / "checkpoints"
BASELINE = "staged-from.json"


def stage(work: Path) -> Path:
    """A copy of the shipped weights, for training to change."""
    if not (work / BASELINE).exists():
        shutil.copytree(SHIPPED_FOLDER, work / "weights", dirs_exist_ok=True)
        sums = {path.name: checksum(path) for path in SHIPPED_FOLDER.iterdir()}
        (work / BASELINE).write_text(json.dumps(sums))
    return (work / "weights").resolve()


def staged(name: str) -> Path:
    """Where to write a file of weights or constants. It is never the installed one."""
    if WEIGHTS_FOLDER == SHIPPED_FOLDER:
        raise SystemExit("first: export LIPTRACE_WEIGHTS=$(python -m training.release stage WORK)")
    return WEIGHTS_FOLDER / name


def load_weights(checkpoint: Path) -> dict[str, Tensor]:
    """The network's state from a run's checkpoint, or from one of `CHECKPOINTS`."""
    return torch.load(checkpoint, map_location="cpu")["net"]


def keep_checkpoint(name: str, checkpoint: Path, data: list[str], **more: object) -> None:
    """Call it once the network is exported and calibrated: only then can it be installed."""
    state, folder = torch.load(checkpoint, map_location="cpu"), staged("").parent / "checkpoints"
    folder.mkdir(exist_ok=True)
    half = {k: v.half() if v.is_floating_point() else v for k, v in state["net"].items()}
    # Running variances can exceed half precision's range.
    half |= {k: state["net"][k] for k, v in half.items() if not v.isfinite().all()}
    torch.save({"net": half}, folder / f"{name}.pt")
    if "step" in state:
        manifest = {"data": data, "steps": state["step"], "seed": state["seed"], **more}
    else:  # It was kept before, and has not been trained since.
        manifest = json.loads(checkpoint.with_suffix(".json").read_text())
    (folder / f"{name}.json").write_text(json.dumps(manifest, indent=1) + "\n")


def install(work: Path) -> list[str]:
    """Copies what changed. No file gets its name until all are copied."""
    before = json.loads((work / BASELINE).read_text())
    changed = [p for p in (work / "weights").iterdir() if checksum(p) != before.get(p.name)]
    kept = sorted((work / "checkpoints").glob("*"))
    finished = max((path.stat().st_mtime for path in kept), default=0)
    if late := [p.name for p in changed if p.suffix == ".onnx" and p.stat().st_mtime > finished]:
        raise SystemExit(f"exported, but not calibrated to the end: {', '.join(late)}")
    with ExitStack() as stack:
        for folder, paths in ((SHIPPED_FOLDER, changed), (CHECKPOINTS, kept)):
            for path in paths:
                shutil.copyfile(path, stack.enter_context(atomic_output(folder / path.name)))
    return [path.name for path in (*changed, *kept)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["stage", "install"])
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    work = arguments.work
    print(stage(work) if arguments.action == "stage" else "\n".join(install(work)))


if __name__ == "__main__":
    main()
