"""COCO keypoints."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liptrace.core.errors import InputError
from liptrace.formats.labels.label import Label, by_picture, declared_size, small
from liptrace.formats.text_file import read_text

UNLABELLED, VISIBLE = 0, 2


def read_coco(path: Path) -> list[Label]:
    """JSON of any other kind holds no labels."""
    try:
        document = json.loads(read_text(small(path), "JSON"))
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is not valid JSON: {error}") from error
    if not isinstance(document, dict) or "annotations" not in document:
        return []
    try:
        images = {str(image["id"]): image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError("two images have the same id")
        faces = [face for face in document["annotations"] if _is_labelled(face)]
        return [_label(images[str(face["image_id"])], face["keypoints"]) for face in faces]
    except KeyError as error:
        raise InputError(path, f"is not COCO keypoints: it has no key or image {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(path, f"is not COCO keypoints: {error}") from error


def coco_text(labels: Sequence[Label]) -> str:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, faces in enumerate(by_picture(labels), 1):
        size = zip(("width", "height"), faces[0].size or (), strict=False)
        images.append({"id": image_id, "file_name": faces[0].picture, **dict(size)})
        for face in faces:
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **_fields(face)})
    names = [str(index) for index in range(len(labels[0].points) if labels else 0)]
    face_kind = {"id": 1, "name": "face", "supercategory": "", "keypoints": names, "skeleton": []}
    about = {"info": {"description": "model-labelled by liptrace"}, "licenses": []}
    content = {"images": images, "annotations": annotations, "categories": [face_kind]}
    return json.dumps(about | content) + "\n"


def _is_labelled(face: dict[str, Any]) -> bool:
    return any(map(float, face.get("keypoints") or ()))


def _label(image: dict[str, Any], keypoints: list[float]) -> Label:
    if len(keypoints) % 3:
        raise ValueError(f"the keypoints of {image['file_name']!r} are not runs of x, y and v")
    rows = np.array(keypoints, float).reshape(-1, 3)
    points = np.where(rows[:, 2:] == UNLABELLED, np.nan, rows[:, :2])
    size = declared_size(image.get("width"), image.get("height"))
    return Label(str(image["file_name"]), points, size)


def _fields(face: Label) -> dict[str, Any]:
    points = face.points.astype(float).round(2)
    width, height = np.ptp(points, axis=0).round(2).tolist()
    return {
        "category_id": 1,
        "bbox": [*points.min(axis=0).tolist(), width, height],
        "area": round(width * height, 2),
        "iscrowd": 0,
        "segmentation": [],
        "keypoints": [value for x, y in points.tolist() for value in (x, y, VISIBLE)],
        "num_keypoints": len(points),
    }
