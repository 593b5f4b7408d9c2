"""Turns a corpus's files into utterances, and lists those that cannot be used."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from liptrace.batch.pool import Pool
from liptrace.core.arrays import Floats
from liptrace.core.calls import Progress
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import FileError, InputError, UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.core.text import count
from liptrace.correlate.canonical import complete_rows
from liptrace.features.mfcc import SILENT_LOG_ENERGY
from liptrace.features.result import Features
from liptrace.features.settings import GROUPS
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.alignment import read_labelling, read_words
from liptrace.formats.textgrid import Interval
from liptrace.studies.cache import StudyCache
from liptrace.studies.extraction import noisy_group, read_features
from liptrace.studies.inputs import CorpusFile
from liptrace.studies.noise import SNRS_DB, approximate_mfcc_in_noise
from liptrace.studies.utterances import Dataset, Utterance
from liptrace.sync.matching import NO_FACE

# Given a recording's path and features, returns (m, d) or (m,) values at `features.times`.
OwnFeature: TypeAlias = Callable[[Path, Features], ArrayLike]

LIP_FEATURES = ("intensity", "shape", "flow")
# The features of Xu et al., which are ranked too when they are asked for.
EXTRA_FEATURES = ("modes", "parts")
# A smaller offset may be only the error of its own measurement, or the speaker's way of speaking.
LEAST_REMOVED_OFFSET_MS = 60
_FEWEST_ROWS = 20
_ROW_MS = 1000 / FEATURE_RATE_HZ
# Rows of digital silence lie far outside any real sound, and would dominate every distance.
_DIGITAL_SILENCE_LOG_ENERGY = -30.0
_ALIGNMENT_OVERHANG_S = 0.5


class _Read(NamedTuple):
    utterance: Utterance
    headings: dict[str, tuple[str, ...]]
    is_noise_approximate: bool


class DatasetReader:
    """Reads one corpus. `extra` and `own` are ranked too; `align` moves sound that is off."""

    def __init__(
        self,
        tier: str | None,
        own: Mapping[str, OwnFeature],
        extra: Sequence[str] = (),
        *,
        align: bool = True,
    ) -> None:
        self._tier, self._own, self._extra, self._align = tier, own, extra, align
        self._corpus = Dataset()
        self._names_by_sound: dict[bytes, str] = {}

    def read(
        self,
        files: Sequence[CorpusFile],
        cache: StudyCache,
        pool: Pool,
        on_progress: Progress | None = None,
    ) -> Dataset:
        corpus, found = self._corpus, []
        corpus.skipped |= {f.name: "has no speaker in the CSV" for f in files if f.speaker is None}
        files = [file for file in files if file.speaker is not None]
        with closing(read_features(files, [*GROUPS, *self._extra], cache, pool)) as results:
            for done, (file, features) in enumerate(zip(files, results, strict=True), 1):
                try:
                    if isinstance(features, FileError):
                        raise features
                    found.append(self._read_one(file, features))
                except FileError as error:
                    corpus.skipped[file.name] = error.cause
                if on_progress:
                    on_progress(done, len(files))
        if found:
            layouts = Counter(tuple(each.headings.items()) for each in found)
            corpus.headings = dict(layouts.most_common(1)[0][0])
        approximate = 0
        for utterance, headings, is_noise_approximate in found:
            if headings == corpus.headings:
                corpus.utterances.append(utterance)
                approximate += is_noise_approximate
            else:
                corpus.skipped[utterance.name] = "has other features or units than most files"
        if approximate:
            corpus.notes.append(
                f"Saved features hold no samples, so for {approximate} of the recordings the noise"
                " is added to the spectrum that the MFCCs describe. This approximation flatters"
                " sound alone in heavy noise."
            )
        if moved := sum(each.offset_ms != 0 for each in corpus.utterances):
            corpus.notes.append(
                f"The sound of {count(moved, 'recording')} was out of sync and was moved back;"
                " utterances.csv has the offsets."
            )
        return corpus

    def _read_one(self, file: CorpusFile, features: Features) -> _Read:
        assert file.speaker is not None
        if absent := [name for name in self._extra if name not in features.groups]:
            raise InputError(file.path, f"was saved without {' and '.join(absent)}")
        ranked = (*LIP_FEATURES, *self._extra)
        lips = {name: features[name] for name in ranked if name in features.groups}
        if "parts" in lips:
            lips["parts"] = _with_arcs(lips["parts"])
        _check_usable(file.path, features, lips)
        headings = {g: tuple(c.heading for c in features.columns[g]) for g in ("mfcc", *lips)}
        for name, compute in self._own.items():
            lips[name] = _own_rows(name, compute(file.path, features), len(features.times))
            headings[name] = tuple(f"{name}_{index}" for index in range(lips[name].shape[1]))
        offset_ms = self._offset_ms(features)
        # Features that were saved with `align` have their sound in its place already.
        late_rows = 0 if features.settings.get("sound_offset") else offset_ms / _ROW_MS
        sound = _delayed(features["mfcc"], round(late_rows))
        kept = np.all([complete_rows(rows) for rows in (sound, *lips.values())], axis=0)
        kept &= sound[:, 0] > _DIGITAL_SILENCE_LOG_ENERGY
        if kept.sum() < _FEWEST_ROWS:
            seconds = _FEWEST_ROWS / FEATURE_RATE_HZ
            raise InputError(file.path, f"has under {seconds} s with sound and every lip feature")
        # A copy in each half would let a model be tested on what it was taught.
        digest = hashlib.sha256(features["mfcc"].tobytes()).digest()
        if (first := self._names_by_sound.setdefault(digest, file.name)) != file.name:
            raise InputError(file.path, f"has the same sound as {first}")
        for note in features.settings.get("notes", []):
            self._remark(file, note)
        words = self._words(file, features, offset_ms)
        noisy = {db: features[noisy_group(db)] for db in SNRS_DB if noisy_group(db) in features}
        is_approximate = bool(words) and not noisy
        if is_approximate:
            noisy = approximate_mfcc_in_noise(features, SNRS_DB)
        utterance = Utterance(
            file.name,
            file.speaker,
            np.rint(features.times[kept] * FEATURE_RATE_HZ).astype(np.intp),
            sound[kept],
            {name: rows[kept] for name, rows in lips.items()},
            words,
            {db: _delayed(rows, round(late_rows))[kept] for db, rows in noisy.items() if words},
            offset_ms,
        )
        return _Read(utterance, headings, is_approximate)

    def _offset_ms(self, features: Features) -> float:
        """The offset that is removed, here or when the features were saved."""
        offset_ms = features.settings.get("measured_offset_ms") or 0.0
        if features.settings.get("sound_offset"):
            return offset_ms
        is_off = self._align and abs(offset_ms) > LEAST_REMOVED_OFFSET_MS
        return round(offset_ms / _ROW_MS) * _ROW_MS if is_off else 0.0

    def _words(self, file: CorpusFile, features: Features, offset_ms: float) -> list[Interval]:
        """A recording's words, on the picture's time. A bad alignment gives none, and a remark."""
        if file.alignment is None:
            return []
        try:
            words = read_words(file.alignment, self._tier)
            clock = SoundClock(0.0, OffsetCurve.constant(offset_ms))
            if (span_s := features.settings.get("sound_span_s")) and span_s[0]:
                grid, _ = read_labelling(file.alignment)
                clock = SoundClock.for_textgrid(grid.end_s, span_s, clock.offset)
            last_s = max((word.end_s for word in words), default=0)
            end_s = span_s[1] if span_s else features.times[-1] - min(offset_ms / 1000, 0)
            if last_s + clock.origin_s > end_s + _ALIGNMENT_OVERHANG_S:
                cause = f"has words until {last_s:.1f} s, but the recording ends at {end_s:.1f} s"
                raise InputError(file.alignment, cause)
        except InputError as error:
            self._remark(file, f"its words are not used: {file.alignment.name} {error.cause}")
            return []
        spans_s = clock.to_picture(np.array([(w.start_s, w.end_s) for w in words])).tolist()
        return [w._replace(start_s=a, end_s=b) for w, (a, b) in zip(words, spans_s, strict=True)]

    def _remark(self, file: CorpusFile, remark: str) -> None:
        self._corpus.remarks.append((file.name, remark))


def _delayed(rows: Floats, count: int) -> Floats:
    """The rows that many places later, with NaN where there is none."""
    moved = np.roll(rows, count, axis=0)
    moved[slice(count) if count >= 0 else slice(count, None)] = np.nan
    return moved


def _with_arcs(parts: Floats) -> Floats:
    """Each part's angle as an arc, so that the quantiser does not weigh degrees against lengths."""
    arcs = parts.copy()
    arcs[:, 1::4] = np.radians(parts[:, 1::4]) * parts[:, 0::4]
    return arcs


def _check_usable(path: Path, features: Features, lips: Mapping[str, Floats]) -> None:
    if "mfcc" not in features.groups or not np.isfinite(features["mfcc"]).any():
        raise InputError(path, "has no sound")
    if np.nanmax(features["mfcc"][:, 0]) < SILENT_LOG_ENERGY:
        raise InputError(path, "its sound is silent")
    if not lips:
        raise InputError(path, f"was saved without {', '.join(LIP_FEATURES)}")
    if not any(np.isfinite(rows).any() for rows in lips.values()):
        raise InputError(path, features.settings.get("reason") or NO_FACE)


def _own_rows(name: str, values: ArrayLike, row_count: int) -> Floats:
    rows = np.asarray(values, np.float64)
    if rows.ndim not in (1, 2) or len(rows) != row_count or not rows.size:
        raise UsageError(
            f"the feature {name!r} must have one row for each of the {row_count} times,"
            f" but its shape is {rows.shape}"
        )
    return rows.reshape(row_count, -1)
