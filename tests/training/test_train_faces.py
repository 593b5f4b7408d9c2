import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from liptrace.core.frame import Frame
from liptrace.core.weights import network
from liptrace.faces.detector import grouped
from testkit import scenes
from testkit.face_sets import FaceSet
from testkit.turning import with_depth

pytest.importorskip("torch")
ROOT = Path(__file__).parents[2]
# One process, since importing PyTorch takes longer than all the rest.
SCRIPT = """
import sys
from importlib import import_module
from pathlib import Path
from liptrace.core.frame import Frame
from testkit.face_sets import FaceSet
from training import finish_faces, material

work = Path(sys.argv[1])
material.unpack(work)
finish_faces.SAMPLES = 4
faces = FaceSet.read(work / "sets/cfp.npz")
photos = [(Frame.from_rgb(faces.rgb(0)), faces.points[0, :, :2])]
for name in finish_faces.NAMES:
    start = f"training/checkpoints/{name}.pt"
    sys.argv[1:] = [str(work), "--steps=2", "--batch=6", "--rate=1e-5", f"--start={start}"]
    import_module(f"training.train_{name}").main()
    finish_faces.export_network(name, photos, work)
"""


def test_each_face_network_trains_on_from_its_checkpoint_and_exports(tmp_path, talk):
    frames = [cv2.resize(frame, (224, 224)) for frame in talk.frames[:3]]
    (track,), _ = scenes.tracks_and_cuts(frames, talk.times[:3])
    files = [cv2.imencode(".jpg", frame[..., ::-1])[1].ravel() for frame in frames]
    names, ones = np.array(["a", "b", "c"]), np.ones(3)
    faces = FaceSet(
        np.concatenate(files),
        np.cumsum([len(file) for file in files]),
        names,
        names,
        np.tile([0, 0, 224, 224], (3, 1)),
        np.array([with_depth(points) for points in track.landmarks]),
        np.ones((3, 68)),
        0 * ones,
        ones,
        ones == 0,
    )
    for folder in ("sets", "weights"):
        (tmp_path / folder).mkdir()
    for name in ("london", "london-side", "cfp", "fairface", "clips", "lfw", "backgrounds"):
        faces.write(tmp_path / f"sets/{name}.npz")
    environment = os.environ | {"LIPTRACE_WEIGHTS": str(tmp_path / "weights")}
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    run = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    losses = [float(line.split()[2]) for line in run.stdout.splitlines() if " loss " in line]
    assert len(losses) == 4
    assert np.isfinite(losses).all()
    exported = {path.stem for path in tmp_path.glob("weights/*.onnx")}
    assert exported == {"detector", "face", "mouth", "person"}


def test_the_mouth_networks_sampler_is_bilinear_with_zeros_outside():
    import torch
    from torch.nn.functional import grid_sample

    from training.mouth_net import PROBES_PX, Sampler

    def sampled(maps, points, stride):
        grid = 2 * points / (torch.tensor([64, 48]) - stride) - 1
        return grid_sample(maps, grid, align_corners=True).permute(0, 2, 3, 1).flatten(2)

    torch.manual_seed(0)
    fine, middle = torch.randn(2, 16, 24, 32), torch.randn(2, 32, 12, 16)
    points = 70 * torch.rand(2, 20, 1, 2) - 5
    probes = torch.tensor([(0, below) for below in PROBES_PX])
    expected = torch.cat([sampled(fine, points + probes, 2), sampled(middle, points, 4)], 2)
    assert torch.allclose(Sampler()(fine, middle, points), expected.flatten(0, 1), atol=1e-4)


def test_the_shipped_detector_agrees_with_its_checkpoint(talk):
    import torch

    from training.release import CHECKPOINTS, load_weights
    from training.train_detector import DetectorNet

    net = DetectorNet().eval()
    net.load_state_dict(load_weights(CHECKPOINTS / "detector.pt"))
    level = Frame.from_rgb(talk.frames[0]).resized((56, 56), cv2.CV_8U)
    expected = net(torch.tensor(level)[None, None].float())[0, 0].detach().numpy()
    logits = network("detector")(grouped(level))[0][0, 0]
    assert logits.argmax() == expected.argmax()
    assert logits.max() == pytest.approx(expected.max(), abs=1)
