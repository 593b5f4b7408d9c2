"""Fits the sync model to the towers, on simulated programmes. Run it after any retraining.

python -m training.fit_sync DATA WORK
"""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from liptrace.core.arrays import Array, Floats
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.features.mfcc import mel_spectrogram
from liptrace.sync.activity import CELL_S, HANDICAP_FEATURES, HEARD, UNHEARD
from liptrace.sync.evidence import peak_of
from liptrace.sync.levels import Level, stretch_hops
from liptrace.sync.matching import Signals, search_offsets
from liptrace.sync.model import (
    LAG_MS,
    LEAST_CONFIDENCE,
    RESOLUTION_LAGS,
    SyncModel,
    fitted_model,
)
from liptrace.sync.search import BAND_LAGS, Account
from liptrace.sync.signals import HOP_RATE_HZ
from liptrace.sync.timeline import SyncTimeline
from testkit.programmes import RATE_HZ
from training.held_out import held_out_paths
from training.release import staged
from training.simulation import KINDS, Programme, Studio
from training.sounds import synthetic_music
from training.sync_sources import FRAME_RATE_HZ, Source, load_sources

RIGHT_MS = RESOLUTION_LAGS * LAG_MS
# Of all programmes, noisy and hard ones included, these shares may hold a false accusation: with
# no offset found, and with one.
FALSE_ALARM_SHARES = (0.009, 0.005)
# The parameters of the search that have no likelihood of their own.
COSTS = (
    "own_person_cost",
    "own_shot_cost",
    "step_cost",
    "drift_cost",
    "turn_probability",
    "most_block_log_odds",
)
# A smaller gain in the search's loss is one programme's luck.
LEAST_GAIN = 0.004
SHORT_CLIP_S = 4.0
SEQUENCE_CELLS = 100
HIDDEN_UNITS = 8

Searched: TypeAlias = tuple[Programme, Account, list[Level]]


def reading(source: Source, model: SyncModel) -> Level:
    """The whole clip's peak; its column counts from the lag -BAND_LAGS."""
    span_s = (0.0, source.frame_count / FRAME_RATE_HZ)
    signals = Signals.read([source.faces["clean"]], mel_spectrogram(source.sound), span_s)
    curve = signals.evidence(model).total(0, BAND_LAGS) if signals.faces else np.zeros(3)
    return Level([], curve, peak_of(curve))


def fit_zero(in_sync: list[Source], model: SyncModel) -> SyncModel:
    """Clips known to be in sync give the zero, and how far people read from it."""
    levels = [level for source in in_sync if (level := reading(source, model)).height > 6]
    read_ms = np.array([(level.column - BAND_LAGS) * LAG_MS for level in levels])
    zero_ms = float(np.median(read_ms))
    spread_ms = float(np.percentile(np.abs(read_ms - zero_ms), 80)) / 1.28
    print(f"in sync, {len(levels)} clips read {zero_ms:.1f} ms, with a spread of {spread_ms:.1f}")
    # These clips flatter the towers, which trained on most of them; hence the zero's own spread.
    person_ms = math.hypot(spread_ms, model.zero_spread_ms)
    # An editor places each shot's sound to the nearest frame.
    shot_ms = 1000 / FRAME_RATE_HZ / math.sqrt(12)
    return replace(model, zero_ms=zero_ms, person_spread_ms=person_ms, shot_spread_ms=shot_ms)


def brought_into_sync(sources: list[Source], model: SyncModel) -> Iterator[Source]:
    """A clip whose own offset cannot be read is of no use as a truth."""
    for source in sources:
        level = reading(source, model)
        offset_ms = (level.column - BAND_LAGS) * LAG_MS - model.zero_ms
        if abs(offset_ms) < 500 and level.height > 15:
            yield replace(source, sound=np.roll(source.sound, round(offset_ms / 1000 * RATE_HZ)))


def fit_likelihood(programmes: list[Programme], model: SyncModel) -> SyncModel:
    """Maximises the posterior of the true lag, or of no match, with one offset or none."""
    fitting = (p for p in programmes if p.kind in ("clip", "edit", "wrong"))
    chosen = [p for p in fitting if p.signals.span_s[1] < 25][:400]
    lags_ms = np.arange(-BAND_LAGS, BAND_LAGS + 1) * LAG_MS - model.zero_ms

    def changed(x: Floats) -> SyncModel:
        return replace(model, gain=math.exp(x[0]), bias=x[1] / 20)

    def loss(x: Floats) -> float:
        total = 0.0
        for one in chosen:
            curve = one.signals.evidence(changed(x)).total(0, BAND_LAGS) - math.log(len(lags_ms))
            true_ms = [take.offset_ms for take in one.takes if take.state == HEARD]
            true = logsumexp(curve[np.abs(lags_ms - true_ms[0]) <= RIGHT_MS]) if true_ms else 0.0
            total += np.logaddexp(np.logaddexp.reduce(curve), 0) - true
        return total / len(chosen)

    start = np.array([math.log(model.gain), 20 * model.bias])
    options = {"maxfev": 20, "initial_simplex": start + 0.3 * np.eye(3, 2)}
    found = minimize(loss, start, method="Nelder-Mead", options=options)
    print(f"likelihood: loss {loss(start):.3f} to {found.fun:.3f}")
    return changed(found.x)


def searched(programmes: list[Programme], model: SyncModel) -> list[Searched]:
    return [(p, *search_offsets(p.signals, model, DEFAULT_MAX_OFFSET_S)) for p in programmes]


def misses_ms(programme: Programme, account: Account, level: Level) -> tuple[Floats, Floats]:
    """The level's error, and the seconds, for each take that is heard within its stretches."""
    rows = []
    for stretch in level.stretches:
        hops, track = stretch_hops(account, stretch), programme.signals.faces[stretch.face].track
        for take in programme.takes:
            shared_s = min(take.end_s, hops.stop / HOP_RATE_HZ) - max(
                take.start_s, hops.start / HOP_RATE_HZ
            )
            if take.track == track.id and take.state == HEARD and shared_s > 0:
                hop = (take.start_s + take.end_s) / 2 * HOP_RATE_HZ
                lag = account.lowest + level.column + account.slope * hop
                rows.append(
                    (lag * LAG_MS - account.evidence.model.zero_ms - take.offset_ms, shared_s)
                )
    return np.reshape(rows, (-1, 2)).T  # type: ignore[return-value]


def fit_logistic(features: list, labels: list | Array, freedom: float = 10) -> list[float]:
    fitted = LogisticRegression(C=freedom, max_iter=2000).fit(features, labels)
    return [fitted.intercept_.item(), *fitted.coef_[0].tolist()]


def fit_confidence(programmes: list[Programme], model: SyncModel) -> SyncModel:
    features, is_right, scaled = [], [], []
    for programme, account, levels in searched(programmes, model):
        for level in levels:
            misses, seconds = misses_ms(programme, account, level)
            if len(misses) and np.abs(misses).min() > 1000 * DEFAULT_MAX_OFFSET_S:
                continue  # Our few clips come round again, and then truly match out there.
            features.append(level.features)
            is_right.append(seconds[np.abs(misses) <= RIGHT_MS].sum() > seconds.sum() / 4)
            if programme.kind == "clip" and is_right[-1]:
                scaled.append((misses[0], level.deviation_ms))
    # The interval must hold 95% of the errors that are not a person's own.
    errors_ms, deviations_ms = np.transpose(scaled)
    spread_ms = math.hypot(model.person_spread_ms, model.shot_spread_ms)
    scales = np.linspace(0.5, 3, 51)
    covered = (
        np.abs(errors_ms) <= 1.96 * np.hypot(np.outer(scales, deviations_ms), spread_ms)
    ).mean(axis=1)
    scale = float(scales[np.argmax(covered >= 0.95)])
    return replace(model, confidence_weights=fit_logistic(features, is_right), interval_scale=scale)


def search_loss(programmes: list[Programme], model: SyncModel) -> float:
    """The mean share of speech that is left at a wrong offset, and the false alarms."""
    total = 0.0
    for programme, account, levels in searched(programmes, model):
        clear = [level for level in levels if level.confidence >= LEAST_CONFIDENCE]
        found = [misses_ms(programme, account, level) for level in clear]
        right_s = sum(seconds[np.abs(misses) <= RIGHT_MS].sum() for misses, seconds in found)
        total += 1 - right_s / sum(t.end_s - t.start_s for t in programme.takes if t.state == HEARD)
        total += programme.has_one_offset and len(clear) > 1
        total += programme.kind != "drift" and bool(account.slope)
    return total / len(programmes)


def fit_costs(programmes: list[Programme], model: SyncModel) -> SyncModel:
    """One pass of coordinate search."""
    long = [p for p in programmes if p.kind in ("edit", "faulty", "call", "steps", "drift")]
    chosen = [p for p in long if any(take.state == HEARD for take in p.takes)][:250]
    best = search_loss(chosen, model)
    for name in COSTS:
        for factor in (1.4, 1 / 1.4):
            tried = replace(model, **{name: getattr(model, name) * factor})
            loss = search_loss(chosen, tried)
            print(f"{name} {getattr(tried, name):.3g}: loss {loss:.4f} against {best:.4f}")
            if loss < best - LEAST_GAIN:
                model, best = tried, loss
                break
    return model


def fit_copies(programmes: list[Programme], model: SyncModel) -> SyncModel:
    features, labels = [], []
    for one in programmes:
        copy = one.signals.copy
        features += copy.features.tolist()
        labels += [abs(copy.delay_s - (one.copy_delay_s or 9)) < 0.02] * len(copy.features)
    return replace(model, copy_weights=fit_logistic(features, labels))


def timelines(
    found: list[Searched], model: SyncModel
) -> Iterator[tuple[Programme, SyncTimeline, list[Array], list[Array]]]:
    """Each programme's timeline, with each face's true state and clearness in each cell."""
    for programme, account, levels in found:
        account.evidence.model = model
        signals = programme.signals
        timeline = SyncTimeline(signals.faces, signals.sound, account, levels, signals.span_s)
        states, is_clear = [], []
        for activity, features in zip(timeline.activities, timeline.features, strict=True):
            face = activity.cells.face
            takes = [take for take in programme.takes if take.track == face.track.id]
            times = (np.array(face.cells) + 0.5) * CELL_S
            at = (np.searchsorted([take.start_s for take in takes], times) - 1).clip(0)
            _, starts_s, ends_s, state, true_ms, clear = np.array(takes)[at].T
            true_ms += 1000 * account.slope * (times - (starts_s + ends_s) / 2)
            used_ms = activity.cells.lags[:: len(activity.cells.lags) // len(times)] * LAG_MS
            is_astray = np.abs(used_ms - model.zero_ms - true_ms) > 2 * RIGHT_MS
            # Words that the offset moves out of the file must not teach that silence is a match.
            heard_s = times - true_ms / 1000
            features[(heard_s < signals.span_s[0]) | (heard_s > signals.span_s[1])] = 0
            states.append(np.where(is_astray & (state == HEARD), UNHEARD, state).astype(int))
            is_clear.append(clear > 0)
        yield programme, timeline, states, is_clear


def fit_states(found: list[Searched], model: SyncModel) -> SyncModel:
    """Maximum likelihood of the conditional random field, on pieces of tracks."""
    # In a short clip the best wrong lag looks like a weak match, and would teach that it is none.
    telling = [
        (programme, account, levels)
        for programme, account, levels in found
        if levels[0].confidence >= LEAST_CONFIDENCE or programme.signals.span_s[1] > SHORT_CLIP_S
    ]
    pieces = [
        (features[start:][:SEQUENCE_CELLS], own[start:][:SEQUENCE_CELLS])
        for _, timeline, states, _ in timelines(telling, model)
        for features, own in zip(timeline.features, states, strict=True)
        for start in range(0, len(own), SEQUENCE_CELLS)
    ]
    pieces.sort(key=lambda piece: -len(piece[1]))
    x, y = (torch.nn.utils.rnn.pack_sequence([torch.tensor(p[i]) for p in pieces]) for i in (0, 1))
    sizes, features, labels = x.batch_sizes.tolist(), x.data.float(), y.data
    inputs, generator = features[:, :-HANDICAP_FEATURES], torch.Generator().manual_seed(0)
    hidden = (torch.randn(HIDDEN_UNITS, inputs.shape[1], generator=generator) / 4).requires_grad_()
    weights = torch.zeros(3, features.shape[1] + HIDDEN_UNITS, requires_grad=True)
    transitions = (4 * torch.eye(3) - 4).requires_grad_()
    optimiser = torch.optim.LBFGS(
        [hidden, weights, transitions], max_iter=500, history_size=40, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        log_odds = torch.hstack([features, (inputs @ hidden.T).tanh()]) @ weights.T
        total = weights.square().sum() + hidden.square().sum()
        total = total - log_odds.gather(1, labels[:, None]).sum()
        (forward, *later), (before, *after) = log_odds.split(sizes), labels.split(sizes)
        for rows, now in zip(later, after, strict=True):
            total = (
                total
                + forward[len(rows) :].logsumexp(1).sum()
                - transitions[before[: len(now)], now].sum()
            )
            forward, before = (forward[: len(rows), :, None] + transitions).logsumexp(1) + rows, now
        total = (total + forward.logsumexp(1).sum()) / len(pieces)
        total.backward()
        return total

    optimiser.step(loss)
    print(f"states: loss {loss().item():.3f} for each of {len(pieces)} pieces")
    return replace(
        model,
        hidden_weights=hidden.tolist(),
        state_weights=weights.tolist(),
        state_transitions=transitions.tolist(),
    )


def fit_mismatches(found: list[Searched], model: SyncModel) -> SyncModel:
    """The threshold leaves a false accusation in a set share of the programmes."""
    features, labels, owners, handicaps, is_clear = [], [], [], [], []
    for owner, (programme, timeline, states, clear) in enumerate(timelines(found, model)):
        matched = timeline.matched if timeline.levels[0].confidence >= LEAST_CONFIDENCE else []
        index_of = {id(one.cells): index for index, one in enumerate(timeline.activities)}
        handicaps += [one.cells.face.handicaps.mean(axis=0) for one in timeline.activities]
        is_clear += [own.all() for own in clear]
        # A large offset moves a short clip's own sound out of it, so it is an example of nothing.
        most_ms = 1000 * programme.signals.span_s[1] / 3
        is_example = programme.has_fault or not any(
            abs(take.offset_ms) > most_ms for take in programme.takes
        )
        for turns, own in timeline.unheard(matched):
            turn = max(turns, key=lambda turn: turn.stop - turn.start)
            index, middle_s = index_of[id(turn.cells)], (turn.start + turn.stop) / 2 * CELL_S
            # A listener who mouths while someone else on screen is heard is no fault.
            track = turn.cells.face.track.id
            others = (t for t in programme.takes if t.track != track and t.state == HEARD)
            is_true = (states[index][turn.own_cells] == UNHEARD).mean() > 0.5
            is_true &= not any(take.start_s <= middle_s < take.end_s for take in others)
            if clear[index].all() and is_example:
                features.append(own)
                labels.append(is_true and programme.has_fault)
                owners.append(-1 if labels[-1] else owner)
    # False alarms are few, and would swing freer weights from one seed to the next.
    weights = fit_logistic(features, labels, freedom=0.5)
    # The last feature says that the offset is known. Those recordings get a threshold of their own,
    # or the many short clips whose offset was missed would use up all the false alarms.
    worst, is_known = np.full((2, len(found) + 1), -np.inf), np.array(features)[:, -1].astype(int)
    np.maximum.at(worst, (is_known, owners), weights[0] + np.dot(features, weights[1:]))
    allowed = np.round(np.multiply(FALSE_ALARM_SHARES, len(found))).astype(int)
    unknown, known = np.sort(worst[:, :-1])[[0, 1], -1 - allowed].clip(0).tolist()
    weights[0] -= unknown
    weights[-1] += unknown - known
    clear_weights = fit_logistic(handicaps, is_clear, freedom=1)
    return replace(model, mismatch_weights=weights, clear_face_weights=clear_weights)


def simulate(
    sources: list[Source], strangers: list[Source], model: SyncModel, count: int, seed: int
) -> list[Programme]:
    rng = np.random.default_rng(seed)
    known = {source.person for source in sources}
    voices = [one.sound / one.sound.std() for one in strangers if one.person not in known]
    music = [synthetic_music(rng) for _ in range(20)]
    kinds = rng.choice(list(KINDS), count, p=list(KINDS.values()))
    made = (Studio(rng, sources, voices, music, model).make(kind) for kind in kinds)
    return [programme for programme in made if programme.signals.faces]


def fit_search(programmes: list[Programme], model: SyncModel) -> SyncModel:
    stages: list[Callable[[list[Programme], SyncModel], SyncModel]]
    stages = [fit_likelihood, fit_copies, fit_confidence, fit_costs, fit_confidence]
    for stage in stages:
        model = stage(programmes, model)
    return model


def save(model: SyncModel, path: Path) -> None:
    rows = (
        f" {json.dumps(k)}: {json.dumps(np.round(v, 4).tolist())}" for k, v in asdict(model).items()
    )
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--programmes", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep-search", action="store_true", help="fit only states and mismatches")
    arguments = parser.parse_args()
    target, cache = staged("timeline.json"), arguments.work / "sync-sources"
    held_out = load_sources(held_out_paths(arguments.data), cache)
    in_sync = load_sources(
        sorted(arguments.data.glob("av/[dt][er][va]*/lrs3/*")), cache, is_clean_only=True
    )
    model = fit_zero(in_sync, fitted_model())
    sources = list(brought_into_sync(held_out, model))
    programmes = simulate(sources, in_sync, model, arguments.programmes, arguments.seed)
    if not arguments.keep_search:
        model = fit_search(programmes, model)
    found = searched(programmes, model)
    save(fit_mismatches(found, fit_states(found, model)), target)


if __name__ == "__main__":
    main()
