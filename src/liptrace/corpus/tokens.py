"""A user's SentencePiece files: token ids for auto-avsr, and the vocabulary for AV-HuBERT."""

from pathlib import Path

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.formats.text_file import read_text

UNKNOWN_ID = 1


class Pieces:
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
        self.vocabulary: list[str] = [
            model.IdToPiece(number)
            for number in range(model.GetPieceSize())
            if not model.IsControl(number) and not model.IsUnknown(number)
        ]
        self._has_lower = any(c.islower() for p in self.vocabulary if p[0] != "<" for c in p)
        self._has_upper = any(c.isupper() for p in self.vocabulary if p[0] != "<" for c in p)

    def split(self, text: str) -> list[str]:
        """A model that knows only one case is given that case."""
        if self._has_lower != self._has_upper:
            text = text.lower() if self._has_lower else text.upper()
        return self._model.EncodeAsPieces(text)


def read_units(path: AnyPath, pieces: Pieces) -> dict[str, int]:
    """Each piece's id, from lines of a piece and a number. They are not the model's own ids."""
    units = {}
    for number, line in enumerate(read_text(path, "a list of units").split("\n"), 1):
        match line.split():
            case []:
                pass
            case [piece, unit] if unit.isdecimal():
                units[piece] = int(unit)
            case _:
                raise InputError(path, f"line {number} is not a piece and its id")
    if 2 * sum(piece in units for piece in pieces.vocabulary) < len(pieces.vocabulary):
        raise InputError(path, "lacks most of the model's pieces: it belongs to another model")
    return units
