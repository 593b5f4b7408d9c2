import pytest

from liptrace.faces.shape.model import ShapeModel
from testkit.drawn_lips import write_labelled


@pytest.fixture(scope="package", autouse=True)
def quick_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("liptrace.faces.shape.samples.FEWEST_SAMPLES", 300)
        yield


@pytest.fixture(scope="package")
def labelled(tmp_path_factory):
    return write_labelled(tmp_path_factory.mktemp("labelled"), 12)


@pytest.fixture(scope="package")
def model(labelled, quick_training):
    return ShapeModel.fit(labelled, scheme=labelled / "scheme.toml")


@pytest.fixture(scope="package")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "lips.npz"
    model.save(path)
    return path
