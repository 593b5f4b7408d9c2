"""dlib's imglab XML, and CVAT for images 1.1."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import InputError
from liptrace.formats.labels.label import (
    Label,
    as_points,
    by_picture,
    declared_size,
    natural_order,
    small,
)

_CVAT_SHAPES = ("points", "polyline", "polygon")
# dlib ignores EXIF orientation, but the files of liptrace 0.2, which have this name, did not.
_NAME_IF_DISPLAYED = "model-labelled by liptrace"


def read_xml(path: Path) -> list[Label]:
    """XML of any other kind holds no labels."""
    root = _parse(path)
    kinds = {"dataset": ("file", _dlib_faces), "annotations": ("name", _cvat_faces)}
    if root.tag not in kinds:
        return []
    if root.find("track") is not None:
        raise InputError(path, "is CVAT for video; export it as 'CVAT for images 1.1'")
    name_key, faces_in = kinds[root.tag]
    is_stored = root.tag == "dataset" and root.findtext("name") != _NAME_IF_DISPLAYED
    labels = []
    for image in root.iter("image"):
        name = image.get(name_key, "")
        try:
            size = declared_size(image.get("width"), image.get("height"))
            labels += [Label(name, points, size, is_stored) for points in faces_in(image)]
        except KeyError as error:
            raise InputError(path, f"a label of {name!r} lacks its {error}") from error
        except (ValueError, OverflowError) as error:
            raise InputError(path, f"a label of {name!r} cannot be read: {error}") from error
    return labels


def dlib_text(labels: Sequence[Label]) -> str:
    """dlib holds whole pixels only."""
    root = Element("dataset")
    SubElement(root, "name").text = "model-labelled by liptrace, on the pixels as stored"
    images = SubElement(root, "images")
    for faces in by_picture(labels):
        image = SubElement(images, "image", {"file": faces[0].picture} | _size_attributes(faces[0]))
        for face in faces:
            points = np.rint(face.points).astype(int)
            values = (*points.min(axis=0), *np.ptp(points, axis=0) + 1)
            sides = zip(("left", "top", "width", "height"), map(str, values), strict=True)
            box, digits = SubElement(image, "box", dict(sides)), len(str(len(points) - 1))
            for index, (x, y) in enumerate(points):
                SubElement(box, "part", name=str(index).zfill(digits), x=str(x), y=str(y))
    return _text(root)


def cvat_text(labels: Sequence[Label]) -> str:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    declared = root
    for tag in ("meta", "task", "labels", "label", "name"):
        declared = SubElement(declared, tag)
    declared.text = "face"
    for number, faces in enumerate(by_picture(labels)):
        named = {"id": str(number), "name": faces[0].picture, **_size_attributes(faces[0])}
        image = SubElement(root, "image", named)
        for face in faces:
            points = ";".join(f"{x:.2f},{y:.2f}" for x, y in face.points.tolist())
            fixed = {"label": "face", "source": "auto", "occluded": "0", "z_order": "0"}
            SubElement(image, "points", fixed, points=points)
    return _text(root)


def _parse(path: Path) -> Element:
    def refuse_entity(*_: object) -> None:
        raise InputError(path, "declares XML entities, which are never expanded")

    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(small(path).read_bytes().lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(path, f"is not valid XML: {error}") from error
    return builder.close()


def _dlib_faces(image: Element) -> Iterator[Floats]:
    for box in image.findall("box"):
        if (parts := _in_order(box.findall("part"), "name")) and box.get("ignore") != "1":
            yield as_points((part.attrib["x"], part.attrib["y"]) for part in parts)


def _cvat_faces(image: Element) -> Iterator[Floats]:
    """A face is a skeleton, one shape, or a group of shapes with different labels."""
    if skeletons := image.findall("skeleton"):
        yield from (_cvat_points(skeleton.findall("points")) for skeleton in skeletons)
        return
    groups: dict[str | None, list[Element]] = {}
    for shape in image:
        if shape.tag in _CVAT_SHAPES:
            groups.setdefault(shape.get("group_id"), []).append(shape)
    for shapes in groups.values():
        if len({shape.get("label") for shape in shapes}) == 1:
            yield from (_cvat_points([shape]) for shape in shapes)
        else:
            yield _cvat_points(shapes)


def _cvat_points(shapes: Sequence[Element]) -> Floats:
    return as_points(
        ("nan", "nan") if shape.get("outside") == "1" else pair.split(",")
        for shape in _in_order(shapes, "label")
        for pair in shape.attrib["points"].split(";")
    )


def _in_order(elements: Sequence[Element], key: str) -> list[Element]:
    named = {element.attrib[key].strip(): element for element in elements}
    if len(named) < len(elements):
        raise ValueError(f"two of one face's points have the same {key}")
    return [named[name] for name in sorted(named, key=natural_order)]


def _size_attributes(label: Label) -> dict[str, str]:
    return dict(zip(("width", "height"), map(str, label.size or ()), strict=False))


def _text(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
