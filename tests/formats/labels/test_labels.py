import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from liptrace import InputError
from liptrace.core.track import Track
from liptrace.formats.labels.label import Label
from liptrace.formats.labels.point_lists import pts_text
from liptrace.formats.labels.reading import READERS, read_labels
from liptrace.labelling.export import COLLECTIONS, LabelOutput
from liptrace.media.photo import read_photo

POINTS = [[10, 20], [30, 21], [20, 35]]
SAMPLES = {
    "a.pts": "version: 1\nn_points:  3\n{\n11 21\n31.0 22\n21 36\n}\n",
    "a.tem": "3\n10.00\t20.00\n30\t21\n20\t35\n1\n0\n2\n0 1\n",
    "dlib.xml": """<?xml version='1.0' encoding='ISO-8859-1'?>
<?xml-stylesheet type='text/xsl' href='image_metadata_stylesheet.xsl'?>
<dataset><images><image file='a.png'><box top='1' left='1' width='9' height='9'>
<part name='10' x='20' y='35'/><part name='8' x='10' y='20'/><part name='9' x='30' y='21'/></box>
<box top='1' left='1' width='9' height='9'/></image></images></dataset>""",
    "points.xml": """<annotations><image id="0" name="a.png" width="60" height="40">
<points label="face" points="10,20;30,21;20,35"/></image><image name="b.png"/></annotations>""",
    "lines.xml": """<annotations><image name="a.png"><points label="b" points="20,35"/>
<polyline label="a" points="10,20;30,21"/></image></annotations>""",
    "skeleton.xml": """<annotations><image name="a.png"><skeleton label="face">
<points label="2" outside="0" points="30,21"/><points label="1" outside="0" points="10,20"/>
<points label="3" outside="0" points="20,35"/></skeleton></image></annotations>""",
    "coco.json": json.dumps(
        {
            "images": [{"id": 7, "file_name": "C:\\old\\a.png", "width": 60, "height": 40}],
            "annotations": [
                {"image_id": 7, "keypoints": [10, 20, 2, 30, 21, 1, 20, 35, 2]},
                {"image_id": 7, "keypoints": [0] * 9},
            ],
        },
        indent=1,
    ),
}


def write(folder, name, text=None, picture="a.png"):
    for path in (folder / name, folder / picture):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (60, 40)).save(folder / picture)
    (folder / name).write_bytes((text or SAMPLES[name]).encode())
    return folder / name


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_reads_alike_however_it_was_saved(tmp_path, name):
    clean = write(tmp_path / "clean", name)
    untidy = "\ufeff" + SAMPLES[name].replace("\n", " \r\n\r\n")
    write(tmp_path, f"set/labels/{name.upper()}", untidy, "set/Images/default/A.PNG")
    (tmp_path / "set/labels" / f"._{name}").write_bytes(b"\0\5\26\7")
    far = write(tmp_path, f"far/{name}", SAMPLES[name], "elsewhere/a.png")
    for labels, images in ((clean, None), (tmp_path / "set", None), (far, tmp_path / "elsewhere")):
        (face,) = read_labels([labels], images)
        assert face.points.tolist() == POINTS
    with pytest.raises(InputError, match=f"{name}.* is missing; --images"):
        read_labels([far])


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a.pts", "21 36\n", "", "declares 3 points, but has 2"),
        ("a.pts", "31.0 22", "31,0 22,5", "line 5 is not an x and a y"),
        ("a.pts", "}", "", "cut short"),
        ("a.pts", "31.0", "nan", "lacks point 1"),
        ("a.tem", "3\n10", "2\n10", "declares 2 points, but has 3"),
        ("dlib.xml", "'9' x", "'8' x", "same name"),
        ("dlib.xml", "x='30'", "x='3000'", "outside"),
        ("dlib.xml", "<dataset>", "<!DOCTYPE d [<!ENTITY e 'x'>]><dataset>&e;", "entities"),
        ("points.xml", 'width="60"', 'width="120"', "labelled on 120x40 pixels"),
        ("points.xml", "</annotations>", "<track/></annotations>", "CVAT for video"),
        ("skeleton.xml", '"2" outside="0"', '"2" outside="1"', "lacks point 1"),
        ("coco.json", '"id": 7', '"id": 8', "no key or image '7'"),
        ("coco.json", "annotations", "notes", "holds no points"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause(tmp_path, name, old, new, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_labels([write(tmp_path, name, SAMPLES[name].replace(old, new))])


@given(st.sampled_from(list(SAMPLES)), st.integers(0, 400), st.integers(0, 9), st.text(max_size=3))
def test_damage_never_crashes_a_reader(tmp_path_factory, name, start, length, text):
    damaged = SAMPLES[name][:start] + text + SAMPLES[name][start + length :]
    with suppress(InputError):
        read_labels([write(tmp_path_factory.mktemp("damaged"), name, damaged)])


@given(st.integers(0, 999), st.integers(3, 120), st.sampled_from([*COLLECTIONS, "pts"]))
def test_what_is_written_reads_back(tmp_path_factory, seed, count, kind):
    label = Label('<é> & "b".png', np.random.default_rng(seed).uniform(-9, 900, (count, 2)), (9, 8))
    name, to_text = COLLECTIONS.get(kind, ("a.pts", lambda labels: pts_text(labels[0].points)))
    path = write(tmp_path_factory.mktemp("written"), name, to_text([label]))
    (back,) = READERS[path.suffix](path)
    np.testing.assert_allclose(back.points, label.points, atol=0.5 if kind == "dlib" else 0.006)
    assert kind == "pts" or (back.picture, back.size) == (label.picture, label.size)


def turned_photo(folder, orientation):
    stored, exif = np.zeros((40, 60), np.uint8), Image.Exif()
    stored[[20, 21, 35], [10, 30, 20]], exif[0x0112] = (1, 2, 3), orientation
    Image.fromarray(stored).save(folder / "a.png", exif=exif)
    return folder / "a.png"


@pytest.mark.parametrize(
    ("name", "orientation"),
    [*(("dlib.xml", each) for each in range(1, 9)), *(("points.xml", n) for n in range(5, 9))],
)
def test_labels_made_without_the_exif_turn_follow_the_picture(tmp_path, name, orientation):
    path, photo = write(tmp_path, name), turned_photo(tmp_path, orientation)
    x, y = read_labels([path])[0].points.round().astype(int).T
    assert read_photo(photo, "L")[y, x].tolist() == [1, 2, 3]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_dlib_labels_are_written_on_the_pixels_as_stored(tmp_path, orientation):
    photo = turned_photo(tmp_path, orientation)
    shown = np.array([np.argwhere(read_photo(photo, "L") == n)[0, ::-1] for n in (1, 2, 3)])
    labels = LabelOutput(tmp_path / "out.xml", "dlib", [str(photo)])
    labels.add(str(photo), [Track(0, np.zeros(1), shown[None].astype(float), np.ones(1))])
    labels.finish()
    (written,) = READERS[".xml"](tmp_path / "out.xml")
    assert (written.points.tolist(), written.size) == (POINTS, (60, 40))
    np.testing.assert_allclose(read_labels([tmp_path / "out.xml"])[0].points, shown)


def test_the_dlib_labels_of_release_0_2_are_still_read_as_displayed(tmp_path):
    named = "<dataset><name>model-labelled by liptrace</name>"
    path = write(tmp_path, "dlib.xml", SAMPLES["dlib.xml"].replace("<dataset>", named))
    turned_photo(tmp_path, 3)
    assert read_labels([path])[0].points.tolist() == POINTS


def test_a_face_in_two_files_counts_once_unless_they_differ(tmp_path):
    write(tmp_path, "a.pts")
    write(tmp_path, "dlib.xml")
    assert len(read_labels([tmp_path])) == 1
    write(tmp_path, "a.pts", SAMPLES["a.pts"].replace("31.0", "33"))
    with pytest.raises(InputError, match=r"other points in .*a\.pts"):
        read_labels([tmp_path])
