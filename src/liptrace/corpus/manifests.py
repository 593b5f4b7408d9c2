"""The lists that auto-avsr, AV-HuBERT, LatentSync and MuseTalk train from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.settings import LIP_READING_PRESETS
from liptrace.corpus.splits import SPLITS
from liptrace.corpus.tokens import Tokenizer

# The lines of each file, by its path below the output folder.
Files: TypeAlias = dict[str, Iterable[object]]

# Readers of these lists split on them, and know no quoting.
NOT_IN_AV_HUBERT_PATHS = ":\t\n\r"
UNLABELLED = "unlabelled"


class ManifestClip(NamedTuple):
    name: str
    split: str
    frames: int
    samples: int
    text: str


@dataclass(frozen=True)
class Manifests:
    """`root` is the output folder, as an absolute path."""

    layout: CorpusLayout
    root: Path
    tokenizer: Tokenizer | None = None

    @property
    def names(self) -> list[str]:
        """Every file that may be written."""
        splits = (*SPLITS, UNLABELLED) if self.layout.preset in LIP_READING_PRESETS else SPLITS
        return list(self._files([ManifestClip("a", split, 1, 1, "a") for split in splits]))

    def contents(self, clips: Sequence[ManifestClip]) -> tuple[Files, list[str]]:
        """The files, and notes for the user. An empty split has no file, as loaders fail on one."""
        if self.layout.preset not in LIP_READING_PRESETS:
            return self._files(clips), []
        labelled, notes = [self._labelled(clip) for clip in clips], []
        if count := sum(clip.split == UNLABELLED for clip in labelled):
            which = " that the SentencePiece model can spell" if self.tokenizer else ""
            notes.append(f"clips with no transcript{which}, listed apart as {UNLABELLED}: {count}")
        if self.layout.preset == "auto-avsr" and count < len(clips) and not self.tokenizer:
            notes.append("the labels have no token ids, which training needs: add --sentencepiece")
        return self._files(labelled), notes

    def _labelled(self, clip: ManifestClip) -> ManifestClip:
        text = self.layout.label(clip.text)
        if self.tokenizer:
            text = self.tokenizer.spellable(text)
        return clip._replace(text=text, split=clip.split if text else UNLABELLED)

    def _files(self, clips: Sequence[ManifestClip]) -> Files:
        writers = {
            "auto-avsr": self._auto_avsr,
            "av-hubert": self._av_hubert,
            "talking-face": self._talking_face,
        }
        files: Files = {}
        if write := writers.get(self.layout.preset):
            for split in dict.fromkeys(clip.split for clip in clips):
                files |= write(split, [clip for clip in clips if clip.split == split])
        if self.layout.preset == "av-hubert":
            files |= self._av_hubert_lists([clip for clip in clips if clip.split != UNLABELLED])
        return files

    def _auto_avsr(self, split: str, clips: list[ManifestClip]) -> Files:
        dataset, subset = self.layout.dataset, "val" if split == "valid" else split

        def line(clip: ManifestClip) -> str:
            ids = (self.tokenizer and self.tokenizer.encode(clip.text)) or []
            video = self.layout.files(clip.name).video.removeprefix(f"{dataset}/")
            return f"{dataset},{video},{clip.frames},{' '.join(map(str, ids))}"

        name = f"labels/{dataset}_{subset}_transcript_lengths_{self.layout.segments}.csv"
        return {name: map(line, clips)}

    def _av_hubert(self, split: str, clips: list[ManifestClip]) -> Files:
        def line(clip: ManifestClip) -> str:
            video, audio, *_ = self.layout.files(clip.name)
            paths = f"{self.root}/{video}\t{self.root}/{audio}"
            return f"{clip.name}\t{paths}\t{clip.frames}\t{clip.samples}"

        files: Files = {f"{split}.tsv": ["/", *map(line, clips)]}
        if split != UNLABELLED:
            files[f"{split}.wrd"] = (clip.text for clip in clips)
        return files

    def _av_hubert_lists(self, clips: list[ManifestClip]) -> Files:
        if not clips:
            return {}
        train = [clip for clip in clips if clip.split == "train"] or clips
        words = Counter(word for clip in train for word in clip.text.split())
        # In fairseq's form: the model's pieces, or else the words, commonest first.
        counted = sorted(words.items(), key=lambda pair: (-pair[1], pair[0]))
        if self.tokenizer:
            counted = [(piece, 1) for piece in self.tokenizer.ids]
        return {
            "file.list": (clip.name for clip in clips),
            "label.list": (clip.text for clip in clips),
            "nframes.video": (clip.frames for clip in clips),
            "nframes.audio": (clip.samples for clip in clips),
            "dict.wrd.txt": (f"{word} {count}" for word, count in counted),
        }

    def _talking_face(self, split: str, clips: list[ManifestClip]) -> Files:
        subset = "val" if split == "valid" else split
        files = [self.layout.files(clip.name) for clip in clips]
        return {
            f"{subset}_fileslist.txt": (f"{self.root}/{each.video}" for each in files),
            # MuseTalk skips the first line.
            f"{subset}.txt": ["meta", *(each.meta.removeprefix("meta/") for each in files)],
        }
