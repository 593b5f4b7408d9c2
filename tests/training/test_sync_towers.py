import json
import shutil
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from liptrace.core import weights  # noqa: E402
from liptrace.features.mfcc import mel_spectrogram  # noqa: E402
from liptrace.sync.embedding import read_lips  # noqa: E402
from liptrace.sync.signals import LIP_WIDTH, hops_within, lip_input, sound_input  # noqa: E402
from testkit.recordings import write_clip  # noqa: E402
from training import acoustics, finish_sync, release, sync_clips, sync_versions  # noqa: E402
from training.acoustics import PIECE_HOPS, PIECE_SAMPLES, on_device  # noqa: E402
from training.cue_sets import SoundSet  # noqa: E402
from training.lip_batches import LipBank  # noqa: E402
from training.sync_clips import TalkingClip  # noqa: E402
from training.towers import LipTower, Towers  # noqa: E402
from training.train_sync import HEARD, VOICELESS_SETS, Recipe, Videos, train  # noqa: E402


def bursts(group="train-made", name="one", offset_ms=0.0, rate_hz=25):
    """Lips and loudness that follow one random curve, with the sound early by the offset."""
    rng = np.random.default_rng(0)
    curve = partial(np.interp, xp=np.arange(80) / 8, fp=rng.normal(size=80))
    times, sample_times = np.arange(8 * rate_hz) / rate_hz, np.arange(8 * 16_000) / 16_000
    lips = np.zeros((3, len(times), LIP_WIDTH), np.float16)
    lips[:2] = 3 * curve(times)[:, None]
    samples = 400 * np.exp(curve(sample_times + offset_ms / 1000)) * rng.normal(size=8 * 16_000)
    return TalkingClip(group, name, times, lips, samples.astype(np.int16), offset_ms, 0.2)


def test_the_batches_sound_input_is_the_products(talk):
    sound = np.resize(talk.sound, PIECE_SAMPLES + 120)
    sound[:600] = 0
    # The product's third window begins 120 samples in.
    expected = sound_input(mel_spectrogram(sound).log_mel[2:][: 2 * PIECE_HOPS])
    values = acoustics.network_input(acoustics.mel_power(on_device(sound[None, 120:])))
    np.testing.assert_allclose(values[0].cpu(), expected, atol=2e-3)


@pytest.mark.parametrize(("offset_ms", "rate_hz"), [(0, 25), (-130, 30)])
def test_drawn_lips_and_sound_are_in_sync(offset_ms, rate_hz):
    torch.manual_seed(0)
    videos = Videos([bursts(offset_ms=offset_ms, rate_hz=rate_hz)], 1)
    pieces, waves, _ = videos.draw(24)
    lips = videos.lips.talkers(pieces)
    loudness = acoustics.network_input(acoustics.mel_power(waves)).mean(2)
    fits = [
        (lips[:, HEARD, :-3].mean(2) * loudness.roll(k, 1)[:, ::2]).sum() for k in range(-9, 10)
    ]
    assert torch.stack(fits).argmax() == 9


def test_listeners_move_less_than_talkers():
    torch.manual_seed(0)
    bank = LipBank([bursts()])
    talkers, listeners = bank.talkers(bank.draw(16)), bank.listeners(16)
    speeds = [lips[..., :-3].mean(2).diff().abs().median() for lips in (talkers, listeners)]
    assert speeds[1] < speeds[0] / 4


def test_lips_beside_hidden_ones_embed_as_at_the_end_of_a_track():
    clip, tower = bursts(), LipTower().eval()
    values = torch.from_numpy(lip_input(clip.times, clip.lips[0], hops_within(clip.times)))[None]
    values[:, 30:35] = 0
    cut, whole = tower(values[:, :30]).embedding, tower(values).embedding[:, :30]
    torch.testing.assert_close(cut, whole, atol=1e-5, rtol=0)


def test_a_clip_is_rendered_again_and_keeps_its_offset(talk, tmp_path, monkeypatch):
    listener = sync_versions.Version((26, 30), (0, 20), is_listener=True)
    versions = {"bearded": sync_versions.VERSIONS["bearded"], "listener": listener}
    monkeypatch.setattr(sync_versions, "VERSIONS", versions)
    (folder := tmp_path / "train" / "made").mkdir(parents=True)
    path = write_clip(folder / "talk.mp4", talk.with_offset(120).between(0, 3))
    sync_clips.prepare(path, tmp_path)
    (clip,) = sync_clips.load_clips(tmp_path)
    assert clip.offset_ms == pytest.approx(120, abs=40)
    bearded_ms, _ = sync_clips.measure_offset(clip.times, clip.lips[1], clip.samples)
    assert bearded_ms == pytest.approx(clip.offset_ms, abs=40)
    talking = [read_lips(clip.times, lips).talking.values.mean() for lips in clip.lips]
    assert talking[2] < 0.2 < talking[0]


@pytest.fixture
def staged(tmp_path, monkeypatch):
    folder = shutil.copytree(weights.SHIPPED_FOLDER, tmp_path / "weights")
    for module in (weights, release):
        monkeypatch.setattr(module, "WEIGHTS_FOLDER", folder)
    yield folder
    weights.network.cache_clear()
    weights.calibration.cache_clear()


def test_training_ends_with_networks_that_the_product_runs(tmp_path, staged):
    for folder in ("sync", "sound-sets"):
        (tmp_path / folder).mkdir()
    clip = bursts()
    fields = {k: v for k, v in vars(clip).items() if k not in ("group", "name")}
    for group in ("train-made", "dev-made"):
        np.savez(tmp_path / "sync" / f"{group}--one.npz", **fields)
    for name, allowed in (
        ("speech", 1 << np.arange(800) // 20),
        *[(name, 1) for name in VOICELESS_SETS],
    ):
        labels, names = np.broadcast_to(allowed, 800), np.array(["one"])
        sound_set = SoundSet(clip.samples, labels, np.array([0, 800]), names, names)
        sound_set.save(tmp_path / "sound-sets" / f"{name}.npz")
    towers = Towers()
    train(towers, Recipe(1, 1, 1, 1), tmp_path, tmp_path / "run.pt", 2)
    finish_sync.finish(tmp_path, tmp_path / "run.pt")

    values = on_device(lip_input(clip.times, clip.lips[0], hops_within(clip.times)))[None]
    expected = torch.stack([tower(values).embedding[0] for tower in towers.lips]).mean(0)
    embedding = read_lips(clip.times, clip.lips[0]).embedding.values
    np.testing.assert_allclose(embedding[:, :-1], expected.detach().cpu(), atol=1e-4)
    assert json.loads((tmp_path / "checkpoints" / "sync.json").read_text())["steps"] == 2
    Towers().load_state_dict(release.load_weights(tmp_path / "checkpoints" / "sync.pt"))


def test_the_kept_checkpoint_is_the_shipped_network():
    towers, clip = Towers().eval(), bursts()
    towers.load_state_dict(release.load_weights(release.CHECKPOINTS / "sync.pt"))
    values = torch.from_numpy(lip_input(clip.times, clip.lips[0], hops_within(clip.times)))[None]
    expected = torch.stack([tower(values).embedding[0] for tower in towers.lips]).mean(0)
    embedding = read_lips(clip.times, clip.lips[0]).embedding.values
    np.testing.assert_allclose(embedding[:, :-1], expected.detach(), atol=0.01)
