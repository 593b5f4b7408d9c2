"""The lists that auto-avsr and AV-HuBERT train from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from liptrace.corpus.layouts import Layout
from liptrace.corpus.splits import SPLITS
from liptrace.corpus.tokens import UNKNOWN_ID, Pieces

# Readers of these lists split on them, and know no quoting.
NOT_IN_AV_HUBERT_PATHS = ":\t\n\r"


class Listed(NamedTuple):
    clip: str
    split: str
    frames: int
    samples: int
    text: str


@dataclass(frozen=True)
class Manifests:
    """`root` is the output folder, as an absolute path."""

    layout: Layout
    root: Path
    pieces: Pieces | None = None
    units: dict[str, int] | None = None

    def contents(self, clips: Sequence[Listed]) -> tuple[dict[str, Iterable[object]], list[str]]:
        """The lines of each file, by its path below the root; and remarks for the user."""
        if self.layout.preset == "plain":
            return {}, []
        remarks = []
        if untold := sum(not clip.text for clip in clips):
            remarks.append(f"kept clips with no transcript, and so an empty label: {untold}")
        by_split = {split: [clip for clip in clips if clip.split == split] for split in SPLITS}
        if self.layout.preset == "av-hubert":
            return self._av_hubert(clips, by_split), remarks
        if untold < len(clips) and not self.pieces:
            remarks.append("the labels have no token ids: --sentencepiece adds them")
        return self._auto_avsr(by_split, remarks), remarks

    def _auto_avsr(
        self, by_split: dict[str, list[Listed]], remarks: list[str]
    ) -> dict[str, Iterable[object]]:
        dataset, files, unknown = self.layout.dataset, dict[str, Iterable[object]](), 0
        for split, clips in by_split.items():
            lines = []
            for clip in clips:
                pieces = self.pieces.split(clip.text) if self.pieces else []
                ids = [(self.units or {}).get(piece, UNKNOWN_ID) for piece in pieces]
                unknown += UNKNOWN_ID in ids
                video = self.layout.files(clip.clip).video.removeprefix(f"{dataset}/")
                lines.append(f"{dataset},{video},{clip.frames},{' '.join(map(str, ids))}")
            subset = "val" if split == "valid" else split
            name = f"{dataset}_{subset}_transcript_lengths_{self.layout.segments}.csv"
            files[f"labels/{name}"] = lines
        if unknown:
            remarks.append(f"labels with the unknown token, such as for punctuation: {unknown}")
        return files

    def _av_hubert(
        self, clips: Sequence[Listed], by_split: dict[str, list[Listed]]
    ) -> dict[str, Iterable[object]]:
        def row(clip: Listed) -> str:
            video, audio, *_ = self.layout.files(clip.clip)
            paths = f"{self.root}/{video}\t{self.root}/{audio}"
            return f"{clip.clip}\t{paths}\t{clip.frames}\t{clip.samples}"

        files: dict[str, Iterable[object]] = {
            "file.list": (clip.clip for clip in clips),
            "label.list": (self.layout.cased(clip.text) for clip in clips),
            "nframes.video": (clip.frames for clip in clips),
            "nframes.audio": (clip.samples for clip in clips),
            "dict.wrd.txt": self._dictionary(by_split["train"]),
        }
        for split, listed in by_split.items():
            files[f"{split}.tsv"] = ["/", *map(row, listed)]
            files[f"{split}.wrd"] = [self.layout.cased(clip.text) for clip in listed]
        return files

    def _dictionary(self, train: Sequence[Listed]) -> list[str]:
        """In fairseq's form: the model's pieces, or else the training words, commonest first."""
        if self.pieces:
            return [f"{piece} 1" for piece in self.pieces.vocabulary]
        words = Counter(word for clip in train for word in self.layout.cased(clip.text).split())
        # fairseq adds these itself, and refuses a dictionary that repeats them.
        ranked = sorted(words.keys() - {"<s>", "<pad>", "</s>", "<unk>"})
        return [f"{word} {words[word]}" for word in sorted(ranked, key=lambda w: -words[w])]
