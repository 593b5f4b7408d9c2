"""Match scores over time and lag. Lips at hop t go with the sound at hop t - lag."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from liptrace.core.arrays import Array, Floats
from liptrace.sync.model import SyncModel
from liptrace.sync.signals import CHUNK_HOPS, HopSeries

BLOCK_HOPS = 25
# About this many neighbouring hops carry the same evidence.
CORRELATED_HOPS = 4


class Evidence:
    """Faces' and sound's embeddings, cut into the blocks of time in which a face is on screen.

    `block_hops` is (blocks,): the hop at the middle of each. A row is one face in one block, and
    `row_faces` and `row_blocks` say which, in order of time. `persons` has each face's person.
    """

    def __init__(
        self,
        faces: Sequence[HopSeries],
        sound: HopSeries,
        model: SyncModel,
        persons: Sequence[int] | None = None,
    ) -> None:
        self.faces, self.sound, self.model = faces, sound, model
        self.persons = np.array(range(len(faces)) if persons is None else persons)
        on_screen: dict[int, list[int]] = {}
        for index, face in enumerate(faces):
            for block in range(face.first // BLOCK_HOPS, (face.stop - 1) // BLOCK_HOPS + 1):
                on_screen.setdefault(block * BLOCK_HOPS, []).append(index)
        self._blocks = sorted(on_screen.items())
        self.block_hops = np.array([start + BLOCK_HOPS // 2 for start, _ in self._blocks])
        self.row_faces = np.concatenate([shown for _, shown in self._blocks])
        self.row_blocks = np.repeat(np.arange(len(self)), [len(shown) for _, shown in self._blocks])

    def __len__(self) -> int:
        return len(self._blocks)

    def rows(
        self, lags: Array | float, reach: int, blocks: slice = slice(None)
    ) -> Iterator[list[Floats]]:
        """For each block, each face's log likelihood ratio at the block's lag -reach to +reach.

        Each face is heard or is not, and tends to stay so. A listener, or a face under music,
        soon counts neither for a lag nor against it.
        """
        model, chosen, width = self.model, self._blocks[blocks], 2 * reach + 1
        most, turn = model.most_block_log_odds, model.turn_probability
        centres = np.broadcast_to(np.round(lags), len(chosen)).astype(int).tolist()
        heard: dict[int, Floats] = {}
        for (start, faces), centre in zip(chosen, centres, strict=True):
            sound = self.sound.between(start - centre - reach, start - centre + reach + BLOCK_HOPS)
            # Beyond the sound's ends there is no evidence either way.
            has_sound = sound[BLOCK_HOPS // 2 :, -1][width - 1 :: -1] != 0
            # Few of the faces in a crowd are heard.
            prior, rows = 1 / (1 + len(faces)), []
            for face in faces:
                lips = self.faces[face].between(start, start + BLOCK_HOPS)
                products = lips @ sound.T
                down, right = products.strides
                diagonals = as_strided(products, (BLOCK_HOPS, width), (down + right, right))
                scores = diagonals.sum(axis=0)[::-1] + has_sound * (model.bias * lips[:, -1].sum())
                before = heard.pop(face, prior)
                matched = before * np.exp(most * np.tanh(model.gain / most * scores))
                either = matched + (1 - before)
                rows.append(np.log(either))
                if self.faces[face].stop > start + BLOCK_HOPS:
                    heard[face] = matched * ((1 - 2 * turn) / either) + 2 * turn * prior
            yield rows

    def table(self, lags: Array | float, reach: int, blocks: slice = slice(None)) -> Floats:
        """(blocks, 2 reach + 1), summed over the faces."""
        return np.array([sum(rows) for rows in self.rows(lags, reach, blocks)])

    def total(self, lags: Array | float, reach: int, blocks: slice = slice(None)) -> Floats:
        """(2 reach + 1,), summed over the faces and blocks."""
        rows = (row for rows in self.rows(lags, reach, blocks) for row in rows)
        return sum(rows, np.zeros(2 * reach + 1))


def hop_scores(lips: HopSeries, sound: HopSeries, hops: Array, lags: Floats) -> Floats:
    """The towers' score for each of some consecutive hops, at one lag for each."""
    rows = np.round(hops - lags).astype(int) - sound.first
    has_sound = (rows >= 0) & (rows < len(sound.values))
    rows, seen = rows.clip(0, len(sound.values) - 1), lips.between(hops[0], hops[-1] + 1)
    chunks = (slice(start, start + CHUNK_HOPS) for start in range(0, len(hops), CHUNK_HOPS))
    return np.hstack([np.vecdot(seen[c], sound.values[rows[c]]) for c in chunks]) * has_sound


def covariance(lips: HopSeries, sound: HopSeries, lags: Floats) -> tuple[float, float]:
    """The summed score without either side's mean, and its variance were the two unrelated."""
    rows = np.round(np.arange(lips.first, lips.stop) - lags).astype(int) - sound.first
    is_seen = lips.values[:, -1] > 0
    is_paired = is_seen & (rows >= 0) & (rows < len(sound.values))
    if (count := is_paired.sum()) < 2:
        return 0.0, 0.0
    pair = lips.values[is_paired, :-1], sound.values[rows[is_paired], :-1]
    mouth, voice = (values - values.mean(axis=0) for values in pair)
    per_hop = np.vdot(mouth.T @ mouth, voice.T @ voice) / count**2
    # Lips with no sound beside them count too, or a lag with little overlap would be lucky often.
    return float(np.vdot(mouth, voice)), float(per_hop * is_seen.sum() * CORRELATED_HOPS)


def values_at(series: HopSeries, hops: Floats) -> Floats:
    """The first column at any hops, and 0 beyond its ends."""
    rows = np.round(hops).astype(int) - series.first
    return series.values[:, 0].take(rows, mode="clip") * ((rows >= 0) & (rows < len(series.values)))


def peak_of(curve: Floats) -> float:
    """The index of the highest value, to a fraction, by a parabola through its neighbours."""
    best = int(curve.argmax())
    if not 0 < best < len(curve) - 1:
        return best
    before, peak, after = curve[best - 1 : best + 2].tolist()
    return best + (after - before) / (2 * (2 * peak - before - after) or 1)
