"""The paper's tables 1 and 2 (sections 3.3 and 4), with what can be had without the lips."""

from typing import Any

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Floats
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.correlate.conditional import ConditionalModel
from liptrace.correlate.mixtures import log_sum_exp
from liptrace.studies.cache import StudyCache
from liptrace.studies.resampling import Resampler, TooLittleData
from liptrace.studies.scores import Criterion, Measured, Score, score_features
from liptrace.studies.utterances import Halves, SplitRows

CLASS_COUNTS = (16, 32, 64)
_FRAMES_PER_CLASS = 100


def class_scores(
    halves: Halves, resampler: Resampler, classes: int, seed: int, cache: StudyCache
) -> list[Score]:
    """Each feature's scores at one number of classes. These fits take most of a study's time."""
    sound = halves.sound
    if len(sound.train) < (needed := _FRAMES_PER_CLASS * classes):
        raise TooLittleData(f"they need {needed} training frames, not {len(sound.train)}")
    one_class = ConditionalModel(1, random_state=seed).fit(sound.train, np.zeros(len(sound.train)))
    unconditional = resampler.mean(one_class.log_densities(sound.test)[:, 0])

    def measure(lips: SplitRows) -> dict[Criterion, Measured]:
        units = halves.test.units.repeat(halves.test.lengths)
        entry = cache.entry("statistics", [classes, int(seed)], *sound, *lips, units)
        if not (found := cache.read(entry, _unpacked)):
            cache.write(entry, _packed(found := fit_and_measure(lips)))
        return found

    def fit_and_measure(lips: SplitRows) -> dict[Criterion, Measured]:
        of_sound = ConditionalModel(classes, random_state=seed).fit(sound.train, lips.train)
        # Lip features are too wide for a full covariance per component.
        of_lips = ConditionalModel(classes, covariance="diagonal", random_state=seed)
        of_lips.fit(lips.train, sound.train)
        return {
            **_table_1(of_sound, sound.test, lips.test, resampler, unconditional),
            "distortion": _table_2(of_lips, lips.test, sound, resampler),
        }

    return score_features(halves, classes, measure)


def _table_1(
    model: ConditionalModel,
    sound: Floats,
    lips: Floats,
    resampler: Resampler,
    unconditional: BootstrapEstimate,
) -> dict[Criterion, Measured]:
    densities, true = model.log_densities(sound), model.quantize(lips)
    joint = _with_prior(model, densities)
    # All classes' Gaussians as one mixture: the model's size, without being told the class.
    pooled = resampler.mean(log_sum_exp(joint.T))
    return {
        "log_rho": Measured(
            resampler.mean(densities[np.arange(len(true)), true]),
            {"unconditional": unconditional, "pooled_classes": pooled},
            {},
        ),
        "correct": Measured(
            resampler.percent(densities.argmax(axis=1) == true),
            {"commonest_class": resampler.percent(model.class_counts_.argmax() == true)},
            {"with_class_prior": resampler.percent(joint.argmax(axis=1) == true)},
        ),
    }


def _table_2(
    model: ConditionalModel, lips: Floats, sound: SplitRows, resampler: Resampler
) -> Measured:
    def distortion(estimates: Floats) -> BootstrapEstimate:
        return resampler.mean(np.linalg.norm(sound.test - estimates, axis=1))

    controls = {
        "commonest_class": distortion(model.centroids_[model.class_counts_.argmax()]),
        "mean_sound": distortion(sound.train.mean(axis=0, dtype=np.float64)),
    }
    densities = model.log_densities(lips)
    joint = _with_prior(model, densities)
    posteriors = np.exp(joint - log_sum_exp(joint.T)[:, None], dtype=np.float32)
    details = {"classes_averaged": distortion(posteriors @ model.centroids_)}
    return Measured(distortion(model.centroids_[densities.argmax(axis=1)]), controls, details)


def _with_prior(model: ConditionalModel, log_densities: Floats) -> Floats:
    return log_densities + np.log(model.class_counts_ / model.class_counts_.sum())


def _packed(found: dict[Criterion, Measured]) -> Archive:
    """The estimates' draws as the rows of one array, and a tree that says whose each row is."""
    draws: list[Floats] = []

    def pack(estimate: BootstrapEstimate) -> list[Any]:
        draws.append(estimate.draws)
        return [len(draws) - 1, estimate.unit_count, estimate.limits]

    tree = {
        criterion: [pack(value), *({name: pack(part[name]) for name in part} for part in parts)]
        for criterion, (value, *parts) in found.items()
    }
    return Archive("statistics", {"tree": tree}, {"draws": np.array(draws)})


def _unpacked(archive: Archive) -> dict[Criterion, Measured]:
    def unpack(row: int, unit_count: int, limits: list[float]) -> BootstrapEstimate:
        return BootstrapEstimate(archive.arrays["draws"][row], unit_count, (limits[0], limits[1]))

    return {
        criterion: Measured(
            unpack(*value), *({n: unpack(*part[n]) for n in part} for part in parts)
        )
        for criterion, (value, *parts) in archive.meta["tree"].items()
    }
