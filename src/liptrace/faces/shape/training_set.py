"""From label files to examples, with every reason that a face cannot be trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex
from liptrace.faces.shape.examples import Example
from liptrace.faces.shape.layers import bounds, part_pose
from liptrace.faces.shape.layout import BUILT_IN, PartLayout
from liptrace.faces.shape.scheme_file import read_layout
from liptrace.formats.labels.reading import LabelledFace, read_labels
from liptrace.media.photo import read_photo

FEWEST_FACES = 5
# The least distance between a part's references, as a share of the part's extent.
CLOSEST_REFERENCES = 0.1


@dataclass(frozen=True, eq=False)
class TrainingSet:
    layout: PartLayout
    faces: Sequence[LabelledFace]

    @classmethod
    def read(
        cls,
        labels: AnyPath | Sequence[AnyPath],
        scheme: AnyPath | None = None,
        images: AnyPath | None = None,
    ) -> "TrainingSet":
        """Reads and checks the labels. Without a `scheme`, their point count chooses one."""
        paths = (
            list(labels)
            if isinstance(labels, Sequence) and not isinstance(labels, str)
            else [labels]
        )
        if not paths:
            raise UsageError("training needs label files")
        layout = None if scheme is None else read_layout(scheme)
        faces = read_labels(paths, images)
        layout = layout or _built_in_for(faces)
        for face in faces:
            _check(face, layout)
        if len(faces) < FEWEST_FACES:
            needs = f"training needs at least {FEWEST_FACES}, and 20 are better"
            raise InputError(paths[0], f"too few labelled pictures: {len(faces)}; {needs}")
        return cls(layout, faces)

    def examples(self) -> list[Example]:
        return [
            Example.cut_from(
                Frame.from_grey(read_photo(face.picture, "L")), as_complex(face.points), self.layout
            )
            for face in self.faces
        ]


def _built_in_for(faces: Sequence[LabelledFace]) -> PartLayout:
    count = Counter(len(face.points) for face in faces).most_common(1)[0][0]
    # A count as small as 20 could be anybody's scheme, so only the two well-known ones are guessed.
    known = {b.scheme.point_count: b for b in BUILT_IN.values() if len(b.parts) > 1}
    if count not in known:
        face = next(face for face in faces if len(face.points) == count)
        advice = f"--scheme names a TOML file that describes them, or one of {', '.join(BUILT_IN)}"
        raise face.error(f"has {count} points; {advice}")
    return known[count]


def _check(face: LabelledFace, layout: PartLayout) -> None:
    scheme = layout.scheme
    if len(face.points) != scheme.point_count:
        wanted = f"the scheme '{scheme.name}' has {scheme.point_count}"
        raise face.error(f"has {len(face.points)} points, but {wanted}")
    for part in layout.parts:
        points = as_complex(face.points[part.points])
        if abs(part_pose(points)[0].item()) <= CLOSEST_REFERENCES * bounds(points)[1]:
            first, second = part.references
            raise face.error(f"has points {first} and {second}, which span '{part.name}', together")
