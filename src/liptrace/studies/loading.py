"""Turns a corpus's files into utterances, and lists those that cannot be used."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from liptrace.core.archive import read_archive, reading_saved
from liptrace.core.arrays import Floats
from liptrace.core.calls import Progress
from liptrace.core.clock import FEATURE_RATE_HZ, Sound
from liptrace.core.errors import AnyPath, DamageWarning, InputError, UsageError
from liptrace.correlate.canonical import complete_rows
from liptrace.features.mfcc import SILENT_LOG_ENERGY
from liptrace.features.result import Features
from liptrace.features.settings import GROUPS, FeatureSettings
from liptrace.formats.alignment import read_words
from liptrace.formats.textgrid import Interval
from liptrace.jobs.features import extract_features
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe
from liptrace.studies.feature_cache import FeatureCache
from liptrace.studies.inputs import CorpusFile
from liptrace.studies.noise import approximate_mfcc_in_noise, mfcc_in_noise
from liptrace.studies.utterances import Dataset, Utterance
from liptrace.sync.matching import NO_FACE

# Given a recording's path and features, returns (m, d) or (m,) values at `features.times`.
OwnFeature: TypeAlias = Callable[[Path, Features], ArrayLike]

LIP_FEATURES = ("intensity", "shape", "flow")
# The features of Xu et al., which are ranked too when they are asked for.
EXTRA_FEATURES = ("modes", "parts")
SNRS_DB = (10, 0, -10)
_FEWEST_ROWS = 20
# Rows of digital silence lie far outside any real sound, and would dominate every distance.
_DIGITAL_SILENCE_LOG_ENERGY = -30.0
_ALIGNMENT_OVERHANG_S = 0.5


class _Read(NamedTuple):
    utterance: Utterance
    headings: dict[str, tuple[str, ...]]
    is_noise_approximate: bool


class DatasetReader:
    def __init__(
        self,
        cache_folder: AnyPath | None,
        tier: str | None,
        own: Mapping[str, OwnFeature],
        extra: Sequence[str] = (),
    ) -> None:
        settings = asdict(FeatureSettings([*GROUPS, *extra])) | {"snrs_db": SNRS_DB}
        self._cache = None if cache_folder is None else FeatureCache(cache_folder, settings)
        self._tier, self._own, self._extra = tier, own, extra
        self._corpus = Dataset()
        self._names_by_sound: dict[bytes, str] = {}

    def read(self, files: Sequence[CorpusFile], on_progress: Progress | None) -> Dataset:
        corpus, found = self._corpus, []
        for done, file in enumerate(files, 1):
            try:
                found.append(self._read_one(file))
            except InputError as error:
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
        if self._cache and self._cache.failure:
            corpus.notes.append(f"Features were not cached: {self._cache.failure}.")
        return corpus

    def _read_one(self, file: CorpusFile) -> _Read:
        if file.speaker is None:
            raise InputError(file.path, "has no speaker in the CSV")
        if file.is_saved:
            features = _read_saved(file.path)
        else:
            extract = partial(_extract, extra=self._extra)
            features = self._cache.fetch(file.path, extract) if self._cache else extract(file.path)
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
        sound = features["mfcc"]
        kept = np.all([complete_rows(rows) for rows in (sound, *lips.values())], axis=0)
        kept &= sound[:, 0] > _DIGITAL_SILENCE_LOG_ENERGY
        if kept.sum() < _FEWEST_ROWS:
            seconds = _FEWEST_ROWS / FEATURE_RATE_HZ
            raise InputError(file.path, f"has under {seconds} s with sound and every lip feature")
        # A copy in each half would let a model be tested on what it was taught.
        first = self._names_by_sound.setdefault(hashlib.sha256(sound.tobytes()).digest(), file.name)
        if first != file.name:
            raise InputError(file.path, f"has the same sound as {first}")
        for note in features.settings.get("notes", []):
            self._remark(file, note)
        words = self._words(file, features.times[-1])
        noisy = {db: features[_noisy_group(db)] for db in SNRS_DB if _noisy_group(db) in features}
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
            {snr_db: rows[kept] for snr_db, rows in noisy.items() if words},
        )
        return _Read(utterance, headings, is_approximate)

    def _words(self, file: CorpusFile, end_s: float) -> list[Interval]:
        """Reads a recording's words. A bad alignment gives none, and a remark."""
        if file.alignment is None:
            return []
        try:
            words = read_words(file.alignment, self._tier)
            if (last_s := max((w.end_s for w in words), default=0)) > end_s + _ALIGNMENT_OVERHANG_S:
                cause = f"has words until {last_s:.1f} s, but the recording ends at {end_s:.1f} s"
                raise InputError(file.alignment, cause)
        except InputError as error:
            self._remark(file, f"its words are not used: {file.alignment.name} {error.cause}")
            return []
        return words

    def _remark(self, file: CorpusFile, remark: str) -> None:
        self._corpus.remarks.append((file.name, remark))


def _extract(path: Path, extra: Sequence[str]) -> Features:
    """The usual features, and the MFCCs in each noise as further groups."""
    with warnings.catch_warnings():
        # The same words are among the features' notes.
        warnings.simplefilter("ignore", DamageWarning)
        features = extract_features(path, groups=[*GROUPS, *extra])
    if not np.isfinite(features["mfcc"]).any():
        return features
    with Decoder(probe(path), video=False, audio_track=features.settings["audio_track"]) as decoder:
        noisy = mfcc_in_noise(features, (s for s in decoder if isinstance(s, Sound)), SNRS_DB)
    groups = {_noisy_group(snr_db): rows for snr_db, rows in noisy.items()}
    columns = dict.fromkeys(groups, features.columns["mfcc"])
    return replace(
        features, groups={**features.groups, **groups}, columns={**features.columns, **columns}
    )


def _with_arcs(parts: Floats) -> Floats:
    """Each part's angle as an arc, so that the quantiser does not weigh degrees against lengths."""
    arcs = parts.copy()
    arcs[:, 1::4] = np.radians(parts[:, 1::4]) * parts[:, 0::4]
    return arcs


def _noisy_group(snr_db: int) -> str:
    return f"mfcc_at_{snr_db}_db"


def _read_saved(path: Path) -> Features:
    archive = read_archive(path)
    if archive.kind != "features":
        raise InputError(path, f"holds {archive.kind}, not features")
    with reading_saved(path):
        features = Features.from_archive(archive)
        if any(
            rows.ndim != 2 or len(rows) != len(features.times) for rows in features.groups.values()
        ):
            raise ValueError("a group does not have one row for each time")
    if not np.allclose(np.diff(features.times), 1 / FEATURE_RATE_HZ, atol=1e-3):
        raise InputError(path, f"was not saved at {FEATURE_RATE_HZ} rows a second")
    return features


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
