"""The features of a corpus's files: as they were saved, from the cache, or from the worker pool."""

import warnings
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from liptrace.batch.pool import Pool
from liptrace.core.archive import read_archive, reading_saved
from liptrace.core.calls import Progress
from liptrace.core.clock import FEATURE_RATE_HZ, Sound
from liptrace.core.errors import DamageWarning, FileError, InputError
from liptrace.features.result import Features
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.features import extract_features
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe
from liptrace.studies.cache import StudyCache
from liptrace.studies.inputs import CorpusFile
from liptrace.studies.noise import SNRS_DB, mfcc_in_noise


def read_features(
    files: Sequence[CorpusFile], groups: Sequence[str], cache: StudyCache, pool: Pool
) -> Generator[Features | FileError, None, None]:
    """Each file's features, or why it has none, in order."""
    settings = asdict(FeatureSettings(groups)) | {"snrs_db": SNRS_DB}
    videos = dict.fromkeys(file.path for file in files if not file.is_saved)
    for path in videos:
        with suppress(InputError):  # The extraction will say why it cannot be read.
            videos[path] = cache.entry("features", settings, path)
    new = {path: entry for path, entry in videos.items() if not (entry and entry.is_file())}
    job = f"{__name__}:{extract_with_noise.__name__}"

    with closing(pool.run(job, list(new), {"groups": groups})) as results:

        def features_of(path: Path) -> Features | FileError:
            if path not in videos:
                return _read_saved(path)
            if path in new:
                _, result = next(results)
                if failure := result.failure(path):
                    return failure
                features: Features = result.get()
            elif cached := cache.read(videos[path], Features.from_archive):
                return cached
            else:
                features = extract_with_noise(path, groups)
            cache.write(videos[path], features.to_archive())
            return features

        for file in files:
            try:
                yield features_of(file.path)
            except InputError as error:
                yield error


def extract_with_noise(
    path: Path, groups: Sequence[str], on_progress: Progress | None = None
) -> Features:
    """The groups that are asked for, and the MFCCs in each noise as further groups."""
    with warnings.catch_warnings():
        # The same words are among the features' notes.
        warnings.simplefilter("ignore", DamageWarning)
        features = extract_features(path, groups=groups, on_progress=on_progress)
    if not np.isfinite(features["mfcc"]).any():
        return features
    with Decoder(probe(path), video=False, audio_track=features.settings["audio_track"]) as decoder:
        noisy = mfcc_in_noise(features, (s for s in decoder if isinstance(s, Sound)), SNRS_DB)
    added = {noisy_group(snr_db): rows for snr_db, rows in noisy.items()}
    columns = dict.fromkeys(added, features.columns["mfcc"])
    return replace(
        features, groups={**features.groups, **added}, columns={**features.columns, **columns}
    )


def noisy_group(snr_db: int) -> str:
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
