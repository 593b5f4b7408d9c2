"""Whole runs on real media: what is written, and that it is right."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import liptrace
from liptrace.corpus.job import process_corpus
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.rows import COLUMNS
from testkit import published_crops as published
from testkit.corpus_outputs import (
    at_rate,
    found_at_s,
    read_wav,
    stamped,
    sync_errors_ms,
    table_rows,
    unfiltered,
)
from testkit.drawn_lips import random_lips
from testkit.programmes import fitted, joined, read_square
from testkit.recordings import Audio, read_clip, write_clip


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """A SentencePiece model of upper-case words, with units whose ids are not the model's."""
    import sentencepiece

    model = tmp_path_factory.mktemp("pieces") / "words.model"
    with model.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["SET BLUE", "SET RED"]),
            model_writer=file,
            model_type="word",
            vocab_size=6,
            minloglevel=2,
        )
    model.with_name("words_units.txt").write_text("<unk> 1\n▁BLUE 20\n▁RED 30\n▁SET 40\n", "utf-8")
    return model


def test_every_input_has_a_row_and_every_kept_clip_its_files(unbroken):
    verdicts = {row["input"]: row["reason"] for row in table_rows(unbroken, "input")}
    assert verdicts == {"b.mp4": "", "broken.mp4": "unreadable", "late.mp4": "", "s1/a.mp4": ""}
    kept = [row for row in table_rows(unbroken, "clip") if row["status"] == "kept"]
    assert {"b", "late_00", "s1/a"} <= {row["clip"] for row in kept}
    for row in kept:
        count = int(row["frames"])
        assert read_clip(unbroken / row["video"]).frames.shape == (count, 96, 96, 3)
        assert len(read_wav(unbroken / f"audio/{row['clip']}.wav")) == 640 * count
        (track,) = liptrace.load(unbroken / f"landmark/{row['clip']}.npz")
        assert track.landmarks.shape == (count, 68, 2)
    summary = liptrace.load(unbroken / "summary.json")
    parts_s = sum(
        float(row["duration_s"]) for row in table_rows(unbroken) if row["level"] != "input"
    )
    totals_s = [parts_s, summary["kept_s"] + sum(summary["dropped_s"].values())]
    assert totals_s == pytest.approx([summary["input_s"]] * 2, abs=0.01)
    assert {row["person"] for row in kept} == {"0"}
    assert (unbroken / "text/b.txt").read_text() == "set red now"
    assert liptrace.load(unbroken / "summary.json")["clips"]["kept"] == len(kept)
    assert (unbroken / "summary.html").read_text().count("data:image/jpeg") >= len(kept)


def test_real_speech_is_put_in_sync_and_a_wrong_sound_track_is_rejected(data, tmp_path):
    clips = map(read_square, sorted(data.glob("av/dev/lrs3/*")))
    *_, other, clip = sorted(clips, key=lambda clip: len(clip.frames))
    (folder := tmp_path / "in").mkdir()
    write_clip(folder / "late.mp4", clip.with_offset(-200))
    write_clip(folder / "dubbed.mp4", replace(clip, sound=fitted(other.sound, len(clip.sound))))
    process_corpus(folder, out := tmp_path / "out", workers=1)
    kept = [row for row in table_rows(out, "clip") if row["status"] == "kept"]
    assert {row["input"] for row in kept} == {"late.mp4"}
    heard_s = found_at_s(read_wav(out / f"audio/{kept[0]['clip']}.wav")[8000:], clip.sound) - 0.5
    assert heard_s == pytest.approx(float(kept[0]["start_s"]), abs=0.045)


def test_any_frame_rate_comes_out_at_25_and_in_sync(talk, tmp_path):
    (folder := tmp_path / "in").mkdir()
    clips = {str(hz): stamped(at_rate(talk.between(0, 3), hz)) for hz in (24, 29.97, 60, None)}
    for name, clip in clips.items():
        write_clip(folder / f"{name}.mov", clip, audio=Audio(codec="pcm_s16le"))
    unfiltered(folder, out := tmp_path / "out", cut=False, sync=False, workers=1)
    for name, clip in clips.items():
        errors_ms = sync_errors_ms(clip, out / f"video/{name}.mp4", out / f"audio/{name}.wav")
        assert np.abs(errors_ms).max() <= 20.1, name


def test_shots_subtitles_face_crops_and_recordings_with_nothing_in_them(talk, tmp_path, run):
    (folder := tmp_path / "in").mkdir()
    shot = talk.between(0, 3)
    moved = replace(shot, frames=np.roll(shot.frames[:, :, ::-1], 35, axis=2))
    write_clip(folder / "shots.mp4", joined([shot, moved]))
    write_clip(folder / "told.mp4", shot)
    (folder / "told.srt").write_text(
        "1\n0:00:00,200 --> 0:00:01,400\n=<b>a</b>\n\n2\n0:00:01,400 --> 0:00:03,000\nb"
    )
    write_clip(folder / "mute.mp4", shot.between(0, 1.2), audio=None)
    write_clip(folder / "<b>blank.mp4", replace(shot, frames=shot.frames * 0))
    status, printed, _ = run(
        "corpus",
        folder,
        "-o",
        "out",
        "--crop=face",
        "--size=64",
        "--rate=30",
        "--min-confidence=0",
        "--min-speaker=0",
        "--workers=1",
        "--json",
    )
    assert (status, json.loads(printed)["input_reasons"]) == (0, {"no face": 1, "no sound": 1})
    clips = table_rows("out", "clip")
    for row in (row for row in clips if row["input"] == "shots.mp4"):
        start_s, end_s = float(row["start_s"]), float(row["start_s"]) + float(row["duration_s"])
        assert end_s < 3.04 or start_s >= 3
    assert [(tmp_path / f"out/text/told_0{n}.txt").read_text() for n in (0, 1)] == ["=a", "b"]
    assert "'=a" in [row["text"] for row in clips]
    assert read_clip(tmp_path / "out/video/told_00.mp4").frames.shape == (36, 64, 64, 3)
    assert len(read_wav(tmp_path / "out/audio/told_00.wav")) == 19_200
    assert "&lt;b&gt;blank" in (page := (tmp_path / "out/summary.html").read_text())
    assert "<b>" not in page


def check_crops(preset, source, video, landmarks):
    with np.load(landmarks) as saved:
        points, matrices = saved["landmarks_0"], saved["crop_to_source"]
    assert published.largest_miss_px(preset, points, matrices) < 0.01
    geometry = published.GEOMETRY[preset](points.astype(float))
    expected = [
        published.crop(f, *g) for f, g in zip(read_clip(source).frames, geometry, strict=True)
    ]
    crops = read_clip(video).frames.astype(int)
    misses = [np.abs(np.roll(crops, px, axis=1) - expected).mean() for px in (-1, 0, 1)]
    assert misses[1] < min(4, misses[0], misses[2])


def test_auto_avsr(finished, pieces, talk):
    frames = len(talk.frames)
    talks, out, _ = finished
    (splits := talks.with_name("splits.csv")).write_text("s1,val\nlate,test\n")
    (talks / "b.txt").write_text("Sam Roe: “Sét” <unk> red!", "utf-8")
    (talks / "late.txt").write_text("words that the model lacks")
    done = unfiltered(
        talks, out, preset="auto-avsr", splits=splits, sentencepiece=pieces, workers=1, prune=True
    )
    assert done.tracked == 0
    assert not (out / "video").exists()
    labels = {path.name.split("_")[1]: lines(path) for path in out.glob("labels/*")}
    assert labels == {
        "train": [f"talks,talks_video_seg16s/b.mp4,{frames},40 30"],
        "val": [f"talks,talks_video_seg16s/s1/a.mp4,{frames},40 20"],
        "unlabelled": [f"talks,talks_video_seg16s/late.mp4,{frames},"],
    }
    assert (out / "talks/talks_text_seg16s/b.txt").read_text("utf-8") == "SÉT RED"
    with pytest.raises(liptrace.OutputError, match=r"--splits on \(now off\)"):
        unfiltered(talks, out, preset="auto-avsr", sentencepiece=pieces)
    assert unfiltered(talks, out, preset="auto-avsr", prune=True).processed == 0
    video, points = (
        out / "talks/talks_video_seg16s/b.mp4",
        out / "talks/talks_landmarks_seg16s/b.npz",
    )
    assert len(read_wav(video.with_suffix(".wav"))) == 640 * frames
    check_crops("auto-avsr", talks / "b.mp4", video, points)


def test_av_hubert(finished, pieces, talk):
    frames, samples = len(talk.frames), 640 * len(talk.frames)
    talks, out, _ = finished
    (listed := talks / "list.txt").write_text("b.mp4\ns1/a.mp4\nlate.mp4")
    settings = {"preset": "av-hubert", "sync": False, "pickle_landmarks": True}
    unfiltered(listed, out, workers=1, prune=True, **settings)
    assert lines(out / "train.tsv") == [
        "/",
        *(
            f"{c}\t{out}/video/{c}.mp4\t{out}/audio/{c}.wav\t{frames}\t{samples}"
            for c in ("b", "s1/a")
        ),
    ]
    assert lines(out / "train.wrd") == lines(out / "label.list") == ["set red now", "set blue"]
    assert lines(out / "dict.wrd.txt") == ["set 2", "blue 1", "now 1", "red 1"]
    assert lines(out / "nframes.audio") == [str(samples)] * 2
    assert sorted(path.name for path in out.glob("*.tsv")) == ["train.tsv", "unlabelled.tsv"]
    assert lines(out / "unlabelled.tsv")[1].startswith("late_00\t")
    check_crops("av-hubert", talks / "b.mp4", out / "video/b.mp4", out / "landmark/b.npz")
    assert unfiltered(listed, out, sentencepiece=pieces, **settings).processed == 0
    assert sorted(lines(out / "dict.wrd.txt")) == ["▁BLUE 1", "▁RED 1", "▁SET 1"]


def test_a_label_has_all_that_was_said_or_there_is_none(finished):
    talks, out, _ = finished
    (talks / "b.txt").write_text("Star Wars: a new hope")
    (talks / "s1/a.txt").write_text("Sam Roe: Up 50%.")
    unfiltered(talks, out, preset="av-hubert", workers=1, prune=True)
    assert lines(out / "train.wrd") == ["up 50%"]
    assert not (out / "text/b.txt").exists()
    liptrace.process_corpus(talks, out, preset="av-hubert", workers=1)
    (row,) = (row for row in table_rows(out, "clip") if row["clip"] == "b")
    assert (row["reason"], row["text"]) == ("text unclear", "")
    assert row["detail"].startswith("'Star Wars:' may be a speaker's name")


def test_an_offset_beyond_the_range_is_named_with_its_remedy(sources, tmp_path):
    done = process_corpus(sources / "late.mp4", tmp_path / "out", max_offset_s=0.1, workers=1)
    assert {row["reason"] for row in table_rows(done.folder, "input")} == {"offset too large"}
    assert list(done.summary["dropped_s"]) == ["offset too large"]
    assert "raise --max-offset" in done.summary["notes"][-1]


def test_talking_face(finished, talk):
    talks, out, _ = finished
    unfiltered(talks / "s1/a.mp4", out, preset="talking-face", size_px=128, prune=True)
    (video,), (_, name) = lines(out / "train_fileslist.txt"), lines(out / "train.txt")
    meta, clip = json.loads((out / "meta" / name).read_text()), read_clip(video)
    assert (meta["mp4_path"], clip.frames.shape) == (video, (len(talk.frames), 128, 128, 3))
    assert np.shape(meta["landmark_list"]) == (meta["frames"], 68, 2) == (len(talk.frames), 68, 2)
    assert found_at_s(read_wav(meta["wav_path"])[16_000:32_000], clip.sound) == 1
    # LatentSync's places for the brows' middles, of a canvas of 75 by 100.
    brows = np.reshape(np.mean(meta["landmark_list"], axis=0)[17:27], (2, 5, 2)).mean(axis=1)
    assert brows / 128 * (75, 100) == pytest.approx(np.array([[17, 20], [58, 20]]), abs=3)
    names = {CorpusLayout("talking-face").files(clip).video for clip in ("s 1/a", "s_1/a", "s_1_a")}
    assert len({name.rpartition("/")[2] for name in names if " " not in name}) == 3


def test_a_shape_model_with_only_lips(talk, tmp_path):
    model = Path(__file__).parents[1] / "saved/1/shape_model.npz"
    grey, _ = random_lips(100)
    still = replace(talk.between(0, 0.4), frames=np.tile(grey[..., None], (10, 1, 1, 3)))
    unfiltered(write_clip(tmp_path / "a.mp4", still), tmp_path / "out", model=model, cut=False)
    (track,) = liptrace.load(tmp_path / "out/landmark/a.npz")
    assert track.scheme.name == liptrace.load(model).scheme.name != "ibug-68"
    with pytest.raises(liptrace.UsageError, match="68 points"):
        unfiltered(tmp_path / "a.mp4", tmp_path / "other", model=model, preset="av-hubert")


def test_landmark_pickles_hold_plain_arrays_or_none(tmp_path, monkeypatch):
    written = []
    dumps = pickle.dumps
    monkeypatch.setattr(pickle, "dumps", lambda *a, **k: written.append(dumps(*a, **k)) or b"")
    frames = np.array([np.full((68, 2), 1.6), np.full((68, 2), np.nan)])
    CorpusLayout("av-hubert").write_landmark_pickle(tmp_path / "a.pkl", frames)
    first, second = pickle.loads(written[0])
    assert (first.dtype, first.tolist(), second) == (np.int32, [[2, 2]] * 68, None)
    assert b"_core" not in written[0]


def test_parquet_has_the_same_rows(finished):
    import pandas

    talks, out, _ = finished
    as_csv = pandas.read_csv(out / "table.csv")
    as_parquet = pandas.read_parquet(unfiltered(talks, out, table="parquet").table)
    assert list(as_parquet) == list(COLUMNS)
    pandas.testing.assert_frame_equal(as_csv, as_parquet, check_dtype=False)
    assert not (out / "table.csv").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset=av-hubert", "--rate=30"], "only 96-pixel mouth crops"),
        (["--preset=av-hubert", "-o", "a:b"], "colon"),
        (["--preset=auto-avsr", "--dataset=a,b"], "cannot hold"),
        (["--sentencepiece=x"], "needs the preset"),
        (["--min-speech=20"], "from 0 to 1"),
        (["--size=95"], "even"),
        (["--workers=2", "--scheduler=x"], "only one of"),
        (["-o", "in"], "among the inputs"),
    ],
)
def test_wrong_usage_is_one_line_and_writes_nothing(run, named, tmp_path, options, cause):
    output = [] if "-o" in options else ["-o", "out"]
    status, _, complaint = run("corpus", named("a.mp4"), *output, *options)
    assert (status, complaint.count("\n")) == (2, 1)
    assert cause in complaint
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.mp4", "in"]


def test_a_moved_input_takes_the_split_of_its_new_place(finished):
    talks, out, _ = finished
    for name in ("b.mp4", "b.txt"):
        (talks / name).rename(talks / "s1" / name)
    (splits := talks.with_name("splits.csv")).write_text("s1,test\n")
    unfiltered(talks, out, splits=splits)
    by_input = {row["input"]: row["split"] for row in table_rows(out, "clip")}
    assert by_input == {"b.mp4": "test", "s1/a.mp4": "test", "late.mp4": "train"}
