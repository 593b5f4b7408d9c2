"""Match scores over time and lag, the offset in steps: lips at t go with sound at t - lag."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from liptrace.core.arrays import Array, Floats
from liptrace.sync.signals import CHUNK_HOPS, HOP_RATE_HZ, HopSeries

BLOCK_STEPS = 25
BLOCK_S = BLOCK_STEPS / HOP_RATE_HZ
# No half second is allowed to decide alone.
MOST_BLOCK_LOG_ODDS = 10.0
# The chance, per block, that a face starts or stops being the one that is heard.
TURN_CHANCE = 0.005


class Evidence:
    """Faces' and sound's embeddings, cut into the blocks of time in which a face is on screen.

    `block_steps` is (blocks,): the step at the middle of each.
    """

    def __init__(self, faces: Sequence[HopSeries], sound: HopSeries) -> None:
        self.faces, self.sound = faces, sound
        on_screen: dict[int, list[int]] = {}
        for index, face in enumerate(faces):
            for block in range(face.first // BLOCK_STEPS, (face.stop - 1) // BLOCK_STEPS + 1):
                on_screen.setdefault(block * BLOCK_STEPS, []).append(index)
        self._blocks = sorted(on_screen.items())
        self.block_steps = np.array([start + BLOCK_STEPS // 2 for start, _ in self._blocks])

    def __len__(self) -> int:
        return len(self._blocks)

    def rows(
        self, lags: Array | float, reach: int, blocks: slice = slice(None)
    ) -> Iterator[Floats]:
        """Each block's log odds of a match, at its lag -reach to +reach.

        Each face may or may not be the one that is heard, and tends to stay so. A listener, or a
        face under music, therefore soon counts neither for a lag nor against it.
        """
        chosen = self._blocks[blocks]
        centres = np.broadcast_to(np.round(lags), len(chosen)).astype(int).tolist()
        heard_chances: dict[int, Floats] = {}
        for (start, faces), centre in zip(chosen, centres, strict=True):
            sound = self.sound.between(start - centre - reach, start - centre + reach + BLOCK_STEPS)
            row = np.zeros(2 * reach + 1, np.float32)
            for face in faces:
                products = self.faces[face].between(start, start + BLOCK_STEPS) @ sound.T
                down, right = products.strides
                diagonals = as_strided(products, (BLOCK_STEPS, len(row)), (down + right, right))
                log_odds = np.tanh(diagonals.sum(axis=0)[::-1] / MOST_BLOCK_LOG_ODDS)
                chance = heard_chances.pop(face, 0.5)
                matched = chance * np.exp(log_odds * MOST_BLOCK_LOG_ODDS)
                either = matched + 1 - chance
                row += np.log(either)
                if self.faces[face].stop > start + BLOCK_STEPS:
                    heard_chances[face] = matched / either * (1 - 2 * TURN_CHANCE) + TURN_CHANCE
            yield row

    def table(self, lags: Array | float, reach: int, blocks: slice = slice(None)) -> Floats:
        """(blocks, 2 reach + 1)."""
        return np.array(list(self.rows(lags, reach, blocks)))

    def total(self, lags: Array | float, reach: int, blocks: slice = slice(None)) -> Floats:
        return sum(self.rows(lags, reach, blocks), np.zeros(2 * reach + 1))

    def step_scores(self, face: HopSeries, steps: Array, lags: Floats) -> Floats:
        """(steps,) log odds that the face's lips go with the sound, at one lag for each step."""
        heard = np.round(steps - lags).astype(int) - self.sound.first
        is_there = (heard >= 0) & (heard < len(self.sound.values))
        heard, lips = (
            heard.clip(0, len(self.sound.values) - 1),
            face.between(steps[0], steps[-1] + 1),
        )
        chunks = (slice(start, start + CHUNK_HOPS) for start in range(0, len(steps), CHUNK_HOPS))
        return (
            np.hstack([np.vecdot(lips[c], self.sound.values[heard[c]]) for c in chunks]) * is_there
        )


def peak_of(curve: Floats) -> float:
    """The index of the highest value, to a fraction, by a parabola through its neighbours."""
    best = int(curve.argmax())
    if not 0 < best < len(curve) - 1:
        return best
    before, peak, after = curve[best - 1 : best + 2].tolist()
    return best + (after - before) / (2 * (2 * peak - before - after) or 1)
