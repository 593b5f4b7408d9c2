"""What `corpus` keeps and rejects, and how exact its clips are."""

import random
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from benchmarks import trials
from benchmarks.run import FIGURES, Run, Table, share
from benchmarks.trials import LRS3, RIGHT_MS, TRIALS, VOXCELEB2
from liptrace import process_corpus
from liptrace.core.arrays import Floats
from testkit import corpus_outputs as outputs
from testkit import published_crops as published
from testkit.faults import call, excerpt, replaced_sound
from testkit.programmes import FRAME_SAMPLES, RATE_HZ, joined, side_by_side
from testkit.recordings import Audio, write_clip

SIDE_PX = 160
FAULTY_RECORDINGS = 12


def crosstalk(run: Run) -> Table:
    every = trials.clips(run, LRS3, VOXCELEB2, side_px=SIDE_PX).values()
    clips = [clip for clip in every if len(clip.times) >= 50]
    names = ["One voice", "Two voices, both faces seen", "Two voices, one face seen"]
    names += ["Two voices, and the unseen one pauses"]
    rng = np.random.default_rng(0)
    clean, seen, unseen, pausing = folders = [run.scratch / name for name in names]
    for folder in folders:
        folder.mkdir()
    for number, clip in enumerate(clips):
        write_clip(clean / f"{number}.mp4", clip)
    # Neighbours in the list may be one speaker.
    pairs = [(a, b) for a in range(len(clips)) for b in range(len(clips)) if abs(a - b) > 2]
    for a, b in random.Random(0).sample(pairs, TRIALS):
        count = min(len(clips[a].times), len(clips[b].times))
        voices = [clips[each].sound[: FRAME_SAMPLES * count] for each in (a, b)]
        sound = sum(0.05 * voice / voice.std() for voice in voices)
        write_clip(seen / f"{a}-{b}.mp4", side_by_side(clips[a], clips[b], sound))
        write_clip(unseen / f"{a}-{b}.mp4", replace(clips[a].keeping(slice(count)), sound=sound))
    for a, clip in enumerate(clips):
        other = _with_pauses(clips[(a + len(clips) // 2) % len(clips)].sound, len(clip.sound), rng)
        sound = 0.05 * (clip.sound / clip.sound.std() + other)
        write_clip(pausing / f"{a}.mp4", replace(clip, sound=sound))
    yield "Recordings", "Time that is kept", "Seconds that are dropped, by reason"
    for folder in folders:
        summary = process_corpus(folder, run.scratch / f"{folder.name}, cut").summary
        input_s, dropped_s = summary["input_s"], summary["dropped_s"]
        reasons = sorted(dropped_s, key=dropped_s.get, reverse=True)[:3]
        kept = f"{1 - sum(dropped_s.values()) / input_s:z.1%} of {input_s:.0f} s"
        yield folder.name, kept, ", ".join(f"`{why}` {dropped_s[why]:.1f}" for why in reasons)


def _with_pauses(voice: Floats, length: int, rng: np.random.Generator) -> Floats:
    """Phrases of 0.7 to 2 s at a loudness of 1, between pauses of 0.4 to 1.5 s."""
    seconds = rng.uniform((0.7, 0.4), (2, 1.5), (length // RATE_HZ + 1, 2))
    edges = np.cumsum(seconds.ravel() * RATE_HZ)
    is_on = np.searchsorted(edges, np.arange(length)) % 2 == 0
    fades = uniform_filter1d(is_on.astype(float), RATE_HZ // 50)
    return np.resize(voice, length) / voice.std() * fades


def faults(run: Run) -> Table:
    rng, clips = np.random.default_rng(0), list(trials.in_sync(run, VOXCELEB2, SIDE_PX).values())
    # For each recording, the start, end and offset of each stretch with the lips' own voice.
    truths: dict[str, list[tuple[float, float, float]]] = {}
    for number in range(FAULTY_RECORDINGS):
        a, b, other = (clips[index] for index in rng.permutation(len(clips))[:3])
        late_ms = -rng.uniform(150, 500)
        turns = [(n % 2, excerpt((a, b)[n % 2], rng, rng.uniform(2, 5))) for n in range(4)]
        edges_s = np.cumsum([0, *(len(clip.times) / 25 for _, clip in turns)])
        truths[f"call{number}.mp4"] = [(*edges_s[n : n + 2], n % 2 * late_ms) for n in range(4)]
        write_clip(run.scratch / f"call{number}.mp4", call(turns, [0, late_ms]))
        start_s, voice = rng.uniform(2, 4), excerpt(other, rng, 4).sound
        truths[f"dub{number}.mp4"] = [(0, start_s, 0), (start_s + len(voice) / RATE_HZ, np.inf, 0)]
        write_clip(run.scratch / f"dub{number}.mp4", replaced_sound(joined([a, b]), start_s, voice))
    process_corpus(run.scratch, folder := run.scratch / "out")
    kept = [row for row in outputs.table_rows(folder, "clip") if row["status"] == "kept"]
    outside = "With over 0.25 s of another's voice", "The most of it"
    yield "Clips that are kept", f"With sound over {RIGHT_MS} ms off", *outside
    for name, kind in (("From calls", "call"), ("From dubbed programmes", "dub")):
        outside_s, errors_ms = [], []
        for row in (row for row in kept if row["input"].startswith(kind)):
            start_s, length_s = float(row["start_s"]), float(row["duration_s"])
            inside_s, offset_ms = max(
                (min(high_s, start_s + length_s) - max(low_s, start_s), offset_ms)
                for low_s, high_s, offset_ms in truths[row["input"]]
            )
            outside_s.append(length_s - max(inside_s, 0))
            errors_ms.append(abs(float(row["shift_ms"]) - offset_ms))
        shares = share(np.greater(errors_ms, RIGHT_MS)), share(np.greater(outside_s, 0.25))
        yield name, *shares, f"{max(outside_s):z.2f} s"


def exactness(run: Run) -> Table:
    yield FIGURES
    for preset in published.GEOMETRY:
        folder, misses_px = run.scratch / preset, []
        outputs.unfiltered(run.files(LRS3)[0].parent, folder, preset=preset, cut=False)
        for path in folder.glob("[!.]*/**/*.npz"):
            with np.load(path) as saved:
                points, matrices = saved["landmarks_0"], saved["crop_to_source"]
            misses_px.append(published.largest_miss_px(preset, points, matrices))
        name = f"`{preset}`: largest error of a crop's corner, in {len(misses_px)} clips"
        yield name, f"{max(misses_px):.4f} px"
    programme = joined(list(trials.clips(run, LRS3, side_px=SIDE_PX).values())[:6])
    for rate_hz in (24, 29.97, 60, None):
        clip = outputs.stamped(outputs.at_rate(programme, rate_hz))
        source = write_clip(run.scratch / "a.mov", clip, audio=Audio(codec="pcm_s16le"))
        outputs.unfiltered(source, folder := run.scratch / f"{rate_hz}", cut=False, sync=False)
        errors_ms = outputs.sync_errors_ms(clip, folder / "video/a.mp4", folder / "audio/a.wav")
        rate = f"{rate_hz} frames a second" if rate_hz else "A variable frame rate"
        yield f"{rate}: picture against sound, at most", f"{np.abs(errors_ms).max():.1f} ms"
