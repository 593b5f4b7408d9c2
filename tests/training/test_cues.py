import shutil
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from liptrace.core import weights  # noqa: E402
from liptrace.correlate.conditional import ConditionalModel  # noqa: E402
from liptrace.cues.inference import lip_contours  # noqa: E402
from liptrace.cues.phones import CLASSES, PHONES  # noqa: E402
from liptrace.sync.signals import LIP_WIDTH, SHAPE_WIDTH  # noqa: E402
from training import cue_lips, finish_cues, release, train_cues  # noqa: E402
from training.cue_sets import SoundSet  # noqa: E402
from training.cue_voices import BACKGROUNDS, bits, shuffled, with_glides  # noqa: E402


def test_the_end_of_a_diphthong_gets_its_own_label():
    said = np.array([bits("AY")] * 6 + [bits("AY M"), bits("M")])
    wanted = ["AY"] * 4 + ["AY+"] * 2 + ["AY AY+ M", "M"]
    assert with_glides(said).tolist() == [bits(classes) for classes in wanted]


def test_shuffling_keeps_each_phone_whole_and_with_its_sound():
    torch.manual_seed(0)
    labels = torch.arange(60).repeat_interleave(6).repeat(8, 1)
    power, moved = shuffled(labels[..., None].float(), labels)
    assert torch.equal(power[..., 0].long(), moved)
    assert torch.equal(moved.sort().values, labels)
    assert torch.equal(moved[:, ::6].repeat_interleave(6, 1), moved)
    assert not torch.equal(moved, labels)


@pytest.fixture
def staged(tmp_path, monkeypatch):
    folder = shutil.copytree(weights.SHIPPED_FOLDER, tmp_path / "weights")
    for module in (weights, release):
        monkeypatch.setattr(module, "WEIGHTS_FOLDER", folder)
    weights.network.cache_clear()
    yield folder
    weights.network.cache_clear()


def test_both_networks_train_and_export(tmp_path, monkeypatch, staged):
    rng = np.random.default_rng(0)
    samples = rng.integers(-999, 999, 400 * 160, np.int16)
    allowed = 1 << rng.integers(len(PHONES), size=40).repeat(10)
    for name in ("an4", *BACKGROUNDS):
        names = np.array(["a", "b"])
        SoundSet(samples, allowed, np.array([0, 150, 400]), names, names).save(tmp_path / name)
    lips = rng.normal(0, 1, (1, 100, LIP_WIDTH))
    lips[..., :SHAPE_WIDTH] += weights.calibration("cues")["mean_shape"]
    clip = SimpleNamespace(
        group="train-lrs3", times=np.arange(100) / 25, lips=lips, samples=samples, offset_ms=0
    )
    monkeypatch.setattr(cue_lips, "load_clips", lambda _: [clip] * 3)
    monkeypatch.setattr(cue_lips, "ConditionalModel", lambda: ConditionalModel(4, 1))
    monkeypatch.setattr(train_cues, "BATCH", 2)
    monkeypatch.setattr(train_cues, "VOICE_PIECES", 16)
    monkeypatch.setattr("sys.argv", ["", str(tmp_path), str(tmp_path), "--steps", "1"])
    train_cues.main()
    with monkeypatch.context() as patch:
        patch.setattr(finish_cues, "CALIBRATION_PIECES", 16)
        patch.setattr("sys.argv", ["", str(tmp_path), *[str(tmp_path / "cues.pt")] * 2])
        finish_cues.main()
    cue_lips.main()

    net, log_mel = train_cues.PhoneNet().eval(), torch.randn(1, 60, 40)
    net.load_state_dict(release.load_weights(tmp_path / "checkpoints/cues_2.pt"))
    probabilities, hidden = weights.network("cues")(log_mel.numpy())
    assert probabilities.shape == (1, 30, len(CLASSES))
    assert probabilities == pytest.approx(net(log_mel)[0].detach().numpy(), abs=5e-3)
    (voice,) = weights.network("cues_voice")(hidden)
    assert lip_contours(probabilities[0], voice[0]).shape == (30, 20, 2)
