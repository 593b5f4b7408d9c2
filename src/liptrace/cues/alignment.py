"""Finds a script's words in the phone network's probabilities, by Viterbi search.

Each word is a chain of phones. Between words there may be silence, or speech that is not in the
script, and words may be left out. So the script is followed only where it fits the sound.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues.phones import CLASSES, GLIDES, NO_VOICE
from liptrace.cues.script import Word
from liptrace.formats.textgrid import Interval
from liptrace.sync.signals import HOP_RATE_HZ

# Costs are natural logs of probability. Unscripted speech takes each hop's likeliest class.
UNSCRIPTED_HOP_COST = 1.0
UNSCRIPTED_COST = 14.0
UNKNOWN_WORD_HOP_COST = 0.8
SKIP_COST, SKIPPED_WORD_COST = 12.0, 0.25
LEAST_PROBABILITY = 2e-3
# Where the script fits, it has this much of the say.
SCRIPT_WEIGHT = 0.85
# A long recording is searched a block at a time, among the next words of the script.
BLOCK_HOPS, LOOKAHEAD_HOPS = 1500, 250
BLOCK_WORDS = 400
# These can be over within one hop. The others last two or more.
BRIEF_PHONES = frozenset({"AH", "IH", "D", "DH", "T", "N", "HH", "Y", "R", "L", *GLIDES})
_UNSCRIPTED, _UNKNOWN_WORD = len(CLASSES), len(CLASSES) + 1
_NO_WORD = -1
_CLASS_INDEX = {name: index for index, name in enumerate(CLASSES)}


class AlignedWord(NamedTuple):
    """The script's word `number`. `classes` has an index in `CLASSES` for each hop from `start`.

    `phones` holds each phone with its first hop. Both are empty if the dictionary lacks the word.
    """

    number: int
    start: int
    stop: int
    classes: Array
    phones: list[tuple[str, int]]


class _Graph:
    """The states of some words. Junction k lies before word k, and takes no time."""

    def __init__(self, words: Sequence[Word]) -> None:
        # For each state: its class, its word, its place in the word, and where it is entered from.
        states: list[tuple[int, int, int, int]] = []
        ends: list[int] = []
        groups: list[int] = []

        def add_chain(classes: Sequence[tuple[int, int]], word: int, junction: int) -> None:
            for index, (one, place) in enumerate(classes):
                states.append((one, word, place, len(states) - 1 if index else ~junction))
            ends.append(len(states) - 1)

        for junction in range(len(words) + 1):
            groups.append(len(ends))
            for chain in _chains(words[junction - 1]) if junction else ():
                add_chain(chain, junction - 1, junction - 1)
            for gap in (NO_VOICE, _UNSCRIPTED):
                add_chain([(gap, 0)], _NO_WORD, junction)
        self.classes, self.words, self.places, sources = np.array(states).T.copy()
        # A row of scores holds the states' and then the junctions'.
        self.sources = np.where(sources < 0, len(states) + ~sources, sources)
        self.ends, self.groups = np.array(ends), np.array(groups)

    def best_path(self, logs: Floats) -> Array:
        """The state at each hop, for (hops, classes + 2) log probabilities."""
        count, slope = len(self.classes), SKIPPED_WORD_COST * np.arange(len(self.groups))
        entry_costs = UNSCRIPTED_COST * (self.classes == _UNSCRIPTED)
        rows = np.full((len(logs) + 1, count + len(self.groups)), -np.inf)
        reached = np.append(0, np.full(len(slope) - 1, -np.inf))
        for before, after, hop in zip(rows, rows[1:], logs, strict=False):
            skipped = np.maximum.accumulate(reached + slope) - slope - SKIP_COST
            np.maximum(reached, skipped, out=before[count:])
            np.maximum(before[:count], before[self.sources] - entry_costs, out=after[:count])
            after[:count] += hop[self.classes]
            reached = np.maximum.reduceat(after[self.ends], self.groups)

        junction_of_end = np.searchsorted(self.groups, np.arange(len(self.ends)), "right") - 1

        def way_into(junction: int, row: Floats) -> int:
            gaps = junction - junction_of_end
            costs = np.where(gaps < 0, np.inf, (gaps > 0) * SKIP_COST + gaps * SKIPPED_WORD_COST)
            return int(self.ends[(row[self.ends] - costs).argmax()])

        state = self.ends[rows[-1, self.ends].argmax()]
        path = np.empty(len(logs), int)
        for hop in reversed(range(len(logs))):
            path[hop], row, source = state, rows[hop], self.sources[state]
            if row[source] - entry_costs[state] > row[state]:
                state = source if source < count else way_into(source - count, row)
        return path


def _chains(word: Word) -> Iterator[list[tuple[int, int]]]:
    """For each pronunciation: its states' classes, each with the number of its phone."""
    if not word.pronunciations:
        yield [(_UNKNOWN_WORD, 0)] * 4
    for phones in word.pronunciations:
        chain = []
        for place, phone in enumerate(phones):
            chain += [(_CLASS_INDEX[phone], place)] * (1 if phone in BRIEF_PHONES else 2)
            chain += [(_CLASS_INDEX[GLIDES[phone]], place)] if phone in GLIDES else []
        yield chain


def _log_probabilities(probabilities: Floats) -> Floats:
    logs = np.log(probabilities.astype(float) + LEAST_PROBABILITY)
    unscripted = logs.max(axis=1) - UNSCRIPTED_HOP_COST
    unknown_word = np.delete(logs, NO_VOICE, axis=1).max(axis=1) - UNKNOWN_WORD_HOP_COST
    return np.column_stack([logs, unscripted, unknown_word])


def align(probabilities: Floats, words: Sequence[Word]) -> list[AlignedWord]:
    """The words that are found in (hops, classes) probabilities, in order."""
    found: list[AlignedWord] = []
    start, count = 0, len(probabilities)
    while start < count and (first_word := found[-1].number + 1 if found else 0) < len(words):
        graph = _Graph(words[first_word : first_word + BLOCK_WORDS])
        stop = min(start + BLOCK_HOPS, count)
        path = graph.best_path(_log_probabilities(probabilities[start:stop]))
        settled = stop if stop == count else stop - LOOKAHEAD_HOPS
        new = [one for one in _words_on(path, graph, start, first_word) if one.stop <= settled]
        found += new
        # Going back to the last word found cuts no word in two.
        last_stop = new[-1].stop if new else 0
        start = count if stop == count else max(last_stop, settled - LOOKAHEAD_HOPS)
    # A word that the dictionary lacks fits any speech, so only its neighbours can place it.
    anchors = {one.number for one in found if one.phones}
    return [one for one in found if one.phones or _is_anchored(one.number, anchors, len(words))]


def _is_anchored(number: int, anchors: set[int], word_count: int) -> bool:
    neighbours = {number - 1, number + 1} - {-1, word_count}
    return neighbours <= anchors


def _words_on(path: Array, graph: _Graph, start: int, first_word: int) -> Iterator[AlignedWord]:
    for word, run in groupby(enumerate(path, start), lambda item: graph.words[item[1]]):
        if word == _NO_WORD:
            continue
        hops, states = np.array(list(run)).T
        classes = graph.classes[states]
        classes = classes[classes != _UNKNOWN_WORD]
        onsets = np.flatnonzero(np.diff(graph.places[states[: len(classes)]], prepend=-1))
        phones = [(CLASSES[classes[onset]], int(hops[onset])) for onset in onsets]
        yield AlignedWord(first_word + int(word), int(hops[0]), int(hops[-1]) + 1, classes, phones)


def follow_script(probabilities: Floats, found: Sequence[AlignedWord]) -> None:
    """Moves the probabilities toward the phones of the words that were found, in place."""
    for word in found:
        hops = np.arange(word.start, word.start + len(word.classes))
        probabilities[hops] *= 1 - SCRIPT_WEIGHT
        probabilities[hops, word.classes] += SCRIPT_WEIGHT


def intervals(
    found: Sequence[AlignedWord], words: Sequence[Word], duration_s: float
) -> tuple[list[Interval], list[Interval]]:
    """The words and the phones, in seconds."""

    def timed(tier: str, spans: list[tuple[str, int, int]]) -> list[Interval]:
        def edge_s(hop: int) -> float:
            return min(max(hop - 0.5, 0) / HOP_RATE_HZ, duration_s)

        timed = (Interval(tier, label, edge_s(start), edge_s(stop)) for label, start, stop in spans)
        return [interval for interval in timed if interval.start_s < interval.end_s]

    phones = []
    for word in found:
        stops = [*(start for _, start in word.phones[1:]), word.stop]
        phones += [(*phone, stop) for phone, stop in zip(word.phones, stops, strict=False)]
    spoken = [(words[word.number].text, word.start, word.stop) for word in found]
    return timed("words", spoken), timed("phones", phones)
