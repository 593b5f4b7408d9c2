"""Which lip feature goes best with the sound, over a folder of videos or saved features."""

import os
from collections.abc import Mapping, Sequence
from typing import get_args

from liptrace.batch.pool import Pool
from liptrace.core.archive import stamp
from liptrace.core.calls import Progress, callback, entry_point
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import Inputs
from liptrace.studies.cache import StudyCache, default_cache_folder
from liptrace.studies.class_tables import CLASS_COUNTS
from liptrace.studies.files import KIND, Study, study_outputs
from liptrace.studies.inputs import find_corpus_files
from liptrace.studies.loading import EXTRA_FEATURES, LIP_FEATURES, DatasetReader, OwnFeature
from liptrace.studies.results import run_study
from liptrace.studies.sentences import cautions, conclusions, describe_corpus
from liptrace.studies.tables import TABLES
from liptrace.studies.utterances import Split


@entry_point
def study(
    folder: AnyPath,
    output: AnyPath | None = None,
    *,
    split: Split = "utterance",
    speakers: AnyPath | None = None,
    tier: str | None = None,
    also: Sequence[str] = (),
    own_features: Mapping[str, OwnFeature] | None = None,
    class_counts: Sequence[int] = CLASS_COUNTS,
    align: bool = True,
    seed: int = 0,
    workers: int | None = None,
    cache: AnyPath | bool = True,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Study:
    """Find which lip feature goes best with the sound, by the methods of Sargin et al.

    Parameters
    ----------
    folder : str or path-like
        Holds videos or saved features, and perhaps their ``.TextGrid`` or ``.align`` files.
    output : str or path-like, optional
        A folder to save the study in, as `Study.save` does.
    split : "utterance" or "speaker"
        Hold out half of each speaker's utterances, or half of the speakers.
    speakers : str or path-like, optional
        A CSV with the columns ``file`` and ``speaker``. Without it, each folder is a speaker.
    tier : str, optional
        The TextGrids' tier that holds the words, where its name does not say so.
    also : sequence of str
        Rank ``modes`` or ``parts`` too, beside ``intensity``, ``shape`` and ``flow``.
    own_features : mapping of str to callable, optional
        Further features to rank. Each is called with a recording's path and `Features`, and returns
        (m, d) values at ``features.times``.
    class_counts : sequence of int
        The numbers of classes at which the conditional models are fitted.
    align : bool
        Move the sound of each recording that is found to be more than 60 ms out of sync.
    seed : int
        Seeds the split, the models and the resamples.
    workers : int, optional
        How many videos to work on at once. The default is one for each core.
    cache : bool, str or path-like
        A folder to keep features and fitted statistics in, True for the user's cache, or False
        for none.
    force : bool
        Replace files in `output` that liptrace cannot tell are its own.
    on_progress : callable, optional
        Called with the number of files read and the number in all.

    Returns
    -------
    Study
        The conclusions and the tables. Parts for which there is too little data are left out, and
        named in ``summary["missing"]``.

    Raises
    ------
    InputError
        If no recording in the folder can be used.
    OutputError
        If a file in `output` may not or cannot be written.
    UsageError
        If a setting cannot be honoured.

    Examples
    --------
    One clip is too little to rank anything, and the study says so.

    >>> import shutil, os
    >>> os.mkdir("clips"); _ = shutil.copy(demo_clip, "clips")
    >>> liptrace.study("clips", cache=False).summary["status"]
    'undetermined'
    """
    own = own_features or {}
    extra = list(dict.fromkeys([also] if isinstance(also, str) else also))
    _check_settings(split, extra, own, class_counts, seed)
    pool, files = Pool(workers), find_corpus_files(folder, speakers)
    inputs = Inputs([speakers, *(path for file in files for path in (file.path, file.alignment))])
    if output is not None:
        study_outputs(output, inputs, force)
    _check_speakers(folder, split, {file.speaker for file in files})
    kept = StudyCache(default_cache_folder() if cache is True else cache or None)
    own = {name: callback(compute) for name, compute in own.items()}
    corpus = DatasetReader(tier, own, extra, align=align).read(files, kept, pool, on_progress)
    if not corpus.utterances:
        name, reason = next(iter(corpus.skipped.items()))
        raise InputError(folder, f"no recording of {len(files)} can be used ({name}: {reason})")
    _check_speakers(folder, split, {each.speaker for each in corpus.utterances})
    counts = sorted({int(count) for count in class_counts})
    results = run_study(corpus.utterances, split=split, class_counts=counts, seed=seed, cache=kept)
    if kept.failure:
        corpus.notes.append(f"Nothing was cached: {kept.failure}.")
    is_measured = bool(results.scores or results.words or results.fusion)
    summary = stamp(KIND) | {
        "path": os.fspath(folder),
        "status": "measured" if is_measured else "undetermined",
        "reason": None
        if is_measured
        else f"too little data: {next(iter(results.missing.values()))}",
        "corpus": describe_corpus(corpus),
        "conclusions": conclusions(results),
        "picks": list(TABLES["picks"](corpus, results)),
        "missing": results.missing,
        "skipped": corpus.skipped,
        "remarks": [f"{name}: {remark}" for name, remark in corpus.remarks],
        "notes": [*corpus.notes, *cautions(results, split)],
        "settings": {
            "split": split,
            "class_counts": counts,
            "seed": int(seed),
            "tier": tier,
            "also": extra,
            "align": bool(align),
        },
    }
    found = Study(summary, results, corpus, inputs)
    if output is not None:
        found.save(output, force=force)
    return found


def _check_settings(
    split: str,
    extra: Sequence[str],
    own: Mapping[str, OwnFeature],
    class_counts: Sequence[int],
    seed: int,
) -> None:
    if split not in get_args(Split):
        raise UsageError(f"the split must be 'utterance' or 'speaker', not {split!r}")
    if unknown := [name for name in extra if name not in EXTRA_FEATURES]:
        raise UsageError(f"the study can also rank modes and parts, not {unknown[0]!r}")
    if any(count < 2 for count in class_counts):
        raise UsageError(f"each class count must be 2 or more, not {min(class_counts)}")
    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    for name, compute in own.items():
        if name in ("mfcc", *LIP_FEATURES, *extra):
            raise UsageError(f"{name!r} is one of the study's features; give yours another name")
        if not callable(compute):
            raise UsageError(f"the feature {name!r} must be a function of a path and its features")


def _check_speakers(folder: AnyPath, split: Split, speakers: set[str | None]) -> None:
    if split == "speaker" and len(speakers - {None}) < 2:
        cause = "has one speaker, so none can be held out"
        raise InputError(folder, f"{cause}; give each a folder, or name them with --speakers")
