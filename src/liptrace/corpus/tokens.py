"""A user's SentencePiece files: token ids for auto-avsr, and the vocabulary for AV-HuBERT."""

import unicodedata
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.formats.text_file import read_text


class Tokenizer:
    """A SentencePiece model. `ids` are its own, until `read_units` gives auto-avsr's."""

    def __init__(self, path: AnyPath) -> None:
        try:
            from sentencepiece import SentencePieceProcessor
        except ImportError as error:
            raise UsageError("a SentencePiece model needs: pip install sentencepiece") from error
        try:
            self.saved = Path(path).read_bytes()
            self._model = SentencePieceProcessor()
            self._model.LoadFromSerializedProto(self.saved)
        except OSError as error:
            raise InputError(path, f"cannot be read: {error.strerror}") from error
        except RuntimeError as error:
            raise InputError(path, "is not a SentencePiece model") from error
        model = self._model
        self.ids: dict[str, int] = {
            model.IdToPiece(number): number
            for number in range(model.GetPieceSize())
            if not model.IsControl(number) and not model.IsUnknown(number)
        }
        letters = "".join(piece for piece in self.ids if piece[0] != "<")
        self._has_lower, self._has_upper = letters != letters.upper(), letters != letters.lower()

    def encode(self, text: str) -> list[int] | None:
        """None if it would take the unknown token. A model of one case is given that case."""
        if self._has_lower != self._has_upper:
            text = text.lower() if self._has_lower else text.upper()
        pieces = self._model.EncodeAsPieces(text)
        return [self.ids[p] for p in pieces] if all(p in self.ids for p in pieces) else None

    def spellable(self, text: str) -> str:
        """The text, without its accents if the model lacks them; or else nothing."""
        parts = unicodedata.normalize("NFD", text)
        bare = unicodedata.normalize(
            "NFC", "".join(c for c in parts if not "\u0300" <= c < "\u0370")
        )
        return next((each for each in (text, bare) if self.encode(each)), "")

    def read_units(self, path: AnyPath) -> None:
        """Takes the ids from lines of a piece and a number."""
        units = {}
        for number, line in enumerate(read_text(path, "a list of units").split("\n"), 1):
            match line.split():
                case []:
                    pass
                case [piece, unit] if unit.isdecimal():
                    units[piece] = int(unit)
                case _:
                    raise InputError(path, f"line {number} is not a piece and its id")
        if 2 * len(units.keys() & self.ids.keys()) < len(self.ids):
            raise InputError(path, "lacks most of the model's pieces: it belongs to another model")
        self.ids = units
