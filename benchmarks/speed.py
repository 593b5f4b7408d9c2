"""The time that each command takes, beside its peer. It needs a machine that is otherwise idle."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

import liptrace
from benchmarks import media, shape_model
from benchmarks.peers.face_mesh import decoded
from benchmarks.race import FORMS, HEADINGS, ROUNDS, Costs, Job, PeerJob, Race, output_folder
from benchmarks.run import Run, Table
from benchmarks.study import planted_pair, refitted_over_shifts
from benchmarks.timing import LIPTRACE, timed, whole_process
from liptrace.correlate.canonical import rho_norm_over_shifts
from liptrace.media.clips import ENCODER_OPTIONS
from testkit.recordings import read_clip
from testkit.sound_sets import read_sound
from testkit.streams import sound_pieces

SHORT, LONG = "A clip of 3 s", "720p, 30 s"
SMALL_CLIPS, SIX_FACES, PHOTOS = "LRS3's small clips", "Six faces, 10 s", "100 photos"
PORTRAIT, LARGE = "1080x1920, 10 s", "4K, 10 s"
LATE_MS = -200
LONG_CALL_S = 120
PUSHED_FRAMES = 300
SPEECH_S, RHUBARB_SPEECH_S, SHORT_LINES = 600, 60, 200
CORPUS_SENTENCES, CORPUS_720P_COPIES = 36, 4
DELIVERED_FILES, SCORED_CLIPS = 200, 1000
STUDIED_SENTENCES = (8, 60)
LIPTRACE_RHUBARB = (sys.executable, "-c", "from liptrace.cli.rhubarb import main; main()")


class PeerCommand(PeerJob):
    """A peer that is a program of its own. `task` is its path."""

    def measure(self, run: Run, _: Sequence[str]) -> Costs:
        return {"command": whole_process(self.task, *self.arguments)}


def _watch(path: Path) -> None:
    """What `monitor` does, through `Stream`: every frame, the sound, and a verdict each second."""
    stream, sound, second = liptrace.Stream(), read_sound(path), 0
    for frame in decoded(path):
        if frame.time >= second:
            stream.push_sound(sound[16_000 * second :][:16_000], 16_000, second)
            second += 1
            stream.sync()
        stream.push_frame(frame.to_ndarray(format="rgb24"), frame.time)


def _repair(path: Path, output: Path) -> None:
    assert liptrace.repair_sync(path, output).output


def _every_command(run: Run, title: str, path: Path, late: Path) -> Race:
    """`sync` and `repair` get the late copy, so that there is something to repair."""
    out = output_folder(run)
    saved, table, copy = out / "saved.npz", out / "table.csv", out / "copy.mp4"

    def writing(function: Callable[..., object], command: str, output: Path) -> Job:
        return Job(partial(function, path, output=output), [command, path, "-o", output])

    jobs = {
        "MediaPipe": PeerJob("face_mesh.time_files", [[path], 1]),
        "Decoding alone": Job(lambda: sum(1 for _ in decoded(path))),
        "`track`": writing(liptrace.track_faces, "track", saved),
        "`sync`": Job(partial(liptrace.measure_sync, late), ["sync", late]),
        "`repair`": Job(partial(_repair, late, copy), ["repair", late, "-o", copy]),
        "`speakers`": Job(partial(liptrace.find_speakers, path), ["speakers", path]),
        "`score`": Job(partial(liptrace.score_sync, path), ["score", path]),
        "`features`": writing(liptrace.extract_features, "features", saved),
        "`gestures`": writing(liptrace.find_gestures, "gestures", table),
        "`analyze`": writing(liptrace.analyze, "analyze", out),
        "`monitor`": Job(partial(_watch, path), ["monitor", path, "--json", "--wait=0"]),
        "`suggest`": Job(None, ["suggest", path, "-o", out]),
    }
    return Race.of(run, title, jobs)


def _in_python(
    run: Run,
    title: str,
    paths: Sequence[Path],
    face_count: int = 1,
    chosen: slice = slice(None),
    rounds: int | None = None,
) -> Race:
    out = output_folder(run)
    calls = {
        "Decoding alone": lambda path: sum(1 for _ in decoded(path)),
        "`track`": liptrace.track_faces,
        "`sync`": liptrace.measure_sync,
        "`features`": partial(liptrace.extract_features, output=out / "saved.npz"),
        "`analyze`": partial(liptrace.analyze, output=out),
    }
    jobs = {name: Job(lambda n=name: list(map(calls[n], paths))) for name in list(calls)[chosen]}
    peer = PeerJob("face_mesh.time_files", [paths, face_count])
    return Race.of(run, title, {"MediaPipe": peer, **jobs}, rounds)


def _photos(run: Run, title: str, count: int) -> Race:
    paths = run.files("faces/test/helen/*.jpg")[:count]
    ours = Job(
        lambda: list(map(liptrace.track_faces, paths)), ["track", *paths, "-o", output_folder(run)]
    )
    peer = PeerJob("face_mesh.time_files", [paths, 1])
    return Race.of(run, title, {"MediaPipe": peer, "`track`": ours})


@cache
def _load_models(run: Run) -> None:
    liptrace.analyze(media.three_seconds(run), run.scratch / "first")


@cache
def _race(run: Run, title: str) -> Race:
    """Each input is timed once in a run, however many tables show it."""
    _load_models(run)
    clip, (video,) = media.three_seconds(run), run.files(media.VIDEO_720P)
    looped = partial(media.looped, run)
    return {
        SHORT: lambda: _every_command(run, title, clip, looped(clip, None, LATE_MS)),
        LONG: lambda: _every_command(run, title, looped(video, 30), looped(video, 30, LATE_MS)),
        SMALL_CLIPS: lambda: _in_python(run, title, run.files(media.SMALL_CLIPS), 1, slice(3)),
        SIX_FACES: lambda: _in_python(run, title, [media.six_faces(run)], 6),
        PORTRAIT: lambda: _in_python(run, title, run.files(media.PORTRAIT)),
        LARGE: lambda: _in_python(run, title, [media.in_4k(run)]),
        "A photo": lambda: _photos(run, title, 1),
        PHOTOS: lambda: _photos(run, title, 100),
    }[title]()


def summary(run: Run) -> Table:
    yield "", "Input", "In Python", "As a command"
    for name, titles in {
        "`track`": (SMALL_CLIPS, LONG, PHOTOS),
        "`sync`": (SMALL_CLIPS, LONG),
        "`features`": (LONG, SIX_FACES),
        "`analyze`": (SHORT, LONG, SIX_FACES),
    }.items():
        for title in titles:
            if any(ratios := [_race(run, title).ratio(name, form) for form in FORMS]):
                yield f"{name}, times as fast as MediaPipe", title, *ratios
    for title in (SHORT, LONG):
        if any(ratios := [_race(run, title).ratio("`sync`", form, "`repair`") for form in FORMS]):
            yield "`repair`, times as long as `sync`", title, *ratios


def commands(run: Run) -> Table:
    yield HEADINGS
    yield from Race.of(run, "Starting", {"`--help`": Job(None, ["--help"])}).rows()
    for title in (SHORT, LONG, "A photo", PHOTOS):
        yield from _race(run, title).rows()


def inputs(run: Run) -> Table:
    yield HEADINGS[:3]
    for title in (SMALL_CLIPS, SIX_FACES, PORTRAIT, LARGE):
        yield from (row[:3] for row in _race(run, title).rows())
    call = media.looped(run, media.six_faces(run), LONG_CALL_S)
    race = _in_python(run, f"Six faces, {LONG_CALL_S} s", [call], 6, slice(3, None), rounds=1)
    yield from (row[:3] for row in race.rows())


def frames(run: Run) -> Table:
    (path,) = run.files(media.VIDEO_720P)
    clip, costs = read_clip(path).keeping(slice(PUSHED_FRAMES)), defaultdict(list)
    _load_models(run)
    for _ in range(ROUNDS):
        costs["MediaPipe"] += run.ask_peer("face_mesh.time_frames", path, PUSHED_FRAMES)
        stream = liptrace.Stream()
        for rgb, time_s, sound in zip(clip.frames, clip.times, sound_pieces(clip), strict=True):
            stream.push_sound(*sound)
            costs["`push_frame`"].append(timed(stream.push_frame, rgb, time_s))
    yield "Milliseconds for a frame", "Median", "Mean", "99th percentile"
    for name, each in costs.items():
        ms = 1000 * np.array(each)[:, :2]
        columns = np.median(ms, axis=0), ms.mean(axis=0), np.percentile(ms, 99, axis=0)
        yield name, *("{:.2f} ({:.2f})".format(*column) for column in columns)


def cues(run: Run) -> Table:
    yield HEADINGS
    saved, rhubarb = (out := output_folder(run)) / "cues.tsv", run.rhubarb_program()
    sentences = run.files(media.SENTENCES)
    liptrace.estimate_lips(sentences[0])
    for title, seconds in (("3 s of speech", 3), (f"{SPEECH_S / 60:g} minutes", SPEECH_S)):
        path = media.speech(run, seconds)
        call = partial(liptrace.estimate_lips, path, output=saved)
        jobs = {
            "PocketSphinx": PeerJob("phones.time_files", [[path]]),
            "`cues`": Job(call, ["cues", path, "-o", saved]),
        }
        yield from Race.of(run, title, jobs).rows()
    for seconds in (3, RHUBARB_SPEECH_S):
        arguments = "--machineReadable", "-o", saved, media.speech(run, seconds)
        jobs = {
            "Rhubarb": PeerCommand(str(rhubarb), arguments),
            "Rhubarb, `-r phonetic`": Job(None, arguments, (rhubarb, "-r", "phonetic")),
            "`liptrace-rhubarb`": Job(None, arguments, LIPTRACE_RHUBARB),
        }
        yield from Race.of(run, f"{seconds} s, as a plug-in asks", jobs).rows()
    sounds = [media.write_wav(run.scratch / f"{p.stem}.wav", read_sound(p)) for p in sentences]
    folder = media.folder_of(run, "lines", sounds, SHORT_LINES)
    for number, path in enumerate(sorted(folder.iterdir())):
        media.write_script(path.with_suffix(".txt"), sentences[number % len(sentences)])
    jobs = {
        "`cues`": Job(None, ["cues", folder, "-o", out, "--no-script"]),
        "`cues`, with scripts": Job(None, ["cues", folder, "-o", out]),
    }
    yield from Race.of(run, f"{SHORT_LINES} sentences in a folder", jobs).rows()


def corpus(run: Run) -> Table:
    yield HEADINGS
    out, (video,) = output_folder(run), run.files(media.VIDEO_720P)
    # Each has an offset of its own, since `corpus` keeps only one of several identical files.
    copies = [media.looped(run, video, None, 10 * n) for n in range(CORPUS_720P_COPIES)]
    for title, folder in {
        f"{CORPUS_SENTENCES} GRID sentences": media.grid_sentences(run, CORPUS_SENTENCES),
        f"{len(copies)} files of 720p": media.folder_of(run, "in", copies, len(copies)),
    }.items():
        # Every frame is cropped, as in the peer's loop. Sync is still measured and corrected.
        settings = {"preset": "av-hubert", "cut": False, "filters": None}
        options = "--preset=av-hubert", "--no-cut", "--no-filter"
        call = partial(liptrace.process_corpus, folder, out, **settings)
        jobs = {
            "MediaPipe's loop": PeerJob("crop_loop.time_folder", [folder, out, ENCODER_OPTIONS]),
            "`corpus`": Job(call, ["corpus", folder, "-o", out, *options]),
        }
        yield from Race.of(run, title, jobs).rows()


def workers(run: Run) -> Table:
    folder = media.folder_of(run, "in", run.files(media.SMALL_CLIPS), DELIVERED_FILES)
    cores = list(map(str, sorted(os.sched_getaffinity(0))))
    jobs = {
        name: Job(
            None,
            ["sync", folder, "--workers", count],
            ["taskset", "-c", ",".join(cores[:core_count]), *LIPTRACE],
        )
        for name, count, core_count in (
            ("One worker on one core", 1, 1),
            ("One worker on two cores", 1, 2),
            ("Two workers on two cores", 2, 2),
        )
    }
    race = Race.of(run, f"`sync` on {DELIVERED_FILES} small clips", jobs)
    yield race.title, *HEADINGS[3:]
    for name, *_, cost, _ in list(race.rows())[1:]:
        yield name, cost, race.ratio(name, "command")


def folders(run: Run) -> Table:
    """Each is timed once, since they are long and have no peer."""
    out, grid = output_folder(run), run.files("av/grid/s1/*.mp4")
    clips = media.folder_of(run, "clips", media.four_second_clips(run), SCORED_CLIPS)
    races = {
        f"{SCORED_CLIPS:,} clips of 4 s": {"`score`": Job(None, ["score", clips, "-o", out])},
        f"GRID's {len(grid)} sentences, into one table": {
            "`features`": Job(None, ["features", grid[0].parent, "-o", out / "all.csv"])
        },
    }
    for count in STUDIED_SENTENCES:
        folder = media.grid_sentences(run, count)
        call = partial(liptrace.study, folder, out, cache=False)
        study = Job(call, ["study", folder, "-o", out, "--no-cache"])
        races[f"{count} GRID sentences"] = {"`study`": study}
    yield "", "In Python", "As a command"
    for title, jobs in races.items():
        for name, call, _, command, _ in list(Race.of(run, title, jobs, rounds=1).rows())[1:]:
            yield f"{name}: {title}", call, command


def shape_models(run: Run) -> Table:
    yield HEADINGS
    out, (layout, faces) = output_folder(run), shape_model.labelled(run, shape_model.LONDON)
    labels, predictor = run.files(f"{shape_model.LONDON}/*.tem"), run.scratch / "predictor.dat"
    for count in shape_model.LONDON_COUNTS[::2]:
        (folder := run.scratch / f"{count}").mkdir()
        for path in (one for tem in labels[:count] for one in (tem, tem.with_suffix(".jpg"))):
            (folder / path.name).symlink_to(path)
        training = shape_model.for_dlib(layout, faces[:count], mirrors=False)
        call = partial(liptrace.ShapeModel.fit, labels[:count])
        jobs = {
            "dlib's trainer": PeerJob("shapes.time_training", [predictor, *training, {}]),
            "`train`": Job(call, ["train", folder, "-o", out / "model.npz"]),
        }
        yield from Race.of(run, f"{count} labelled photos", jobs).rows()
    if predictor.exists():
        clip, model = run.files("av/grid/s1/*.mp4")[0], run.scratch / "model.npz"
        liptrace.ShapeModel.fit(labels[:count]).save(model)
        call = partial(liptrace.track_faces, clip, model=model)
        jobs = {
            "dlib's detector and predictor": PeerJob("shapes.time_tracking", [predictor, clip]),
            "`track --model`": Job(call, ["track", clip, "--model", model, "-o", out / "a.npz"]),
        }
        yield from Race.of(run, "A GRID sentence, with those models", jobs).rows()


def cca(run: Run) -> Table:
    (x, y), shifts, seconds = planted_pair(), range(-100, 101), defaultdict(list)
    fit = partial(liptrace.CCA(x.shape[1]).fit, x, y)
    over_shifts = partial(rho_norm_over_shifts, x, y, shifts, regularization=0)
    for _ in range(ROUNDS):
        theirs = run.ask_peer("cca.time_fits", x, y)
        theirs["our own fit at each shift"] = timed(refitted_over_shifts, x, y, shifts)
        costs = {"fit": [timed(fit), timed(fit)][1], "shifts": timed(over_shifts), **theirs}
        for name, cost in costs.items():
            seconds[name].append(cost.wall_s)
    ms = {name: 1000 * np.median(each) for name, each in seconds.items()}
    yield "", "Milliseconds", "Against", "Its milliseconds", "Speed"
    for name in theirs:
        is_fit = "shift" not in name
        ours = ms["fit" if is_fit else "shifts"]
        label = "`CCA.fit`" if is_fit else f"`rho_norm_over_shifts`, {len(shifts)} shifts"
        yield label, f"{ours:.1f}", name, f"{ms[name]:.1f}", f"{ms[name] / ours:.1f}x"
