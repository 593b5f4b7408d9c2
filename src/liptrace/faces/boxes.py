"""Starting from a box that the user gives, where the detector has no face to find."""

from typing import TypeAlias

from liptrace.faces.crops import Pose

# x0, y0, x1, y1 in the displayed picture.
Box: TypeAlias = tuple[float, float, float, float]

# People draw boxes loosely, so what is looked for may fill any of these shares of the width.
FILLS = (1.0, 0.8, 0.64, 0.5)
SIZE_MEMORY = 0.9


def poses_in(box: Box, centre: complex, width: float) -> list[Pose]:
    """Poses that put something in the box. Its `centre` and `width` are in the pose's frame."""
    x0, y0, x1, y1 = box
    sizes = [fill * (x1 - x0) / width for fill in FILLS]
    return [Pose(complex(x0 + x1, y0 + y1) / 2 - size * centre, size) for size in sizes]


def steadied(across: complex, before: complex) -> complex:
    """For lips alone, whose width of the moment is speech and not the face's size."""
    return across * (abs(before) / abs(across)) ** SIZE_MEMORY
