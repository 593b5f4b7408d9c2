import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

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
