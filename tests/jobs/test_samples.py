from liptrace.jobs.samples import SAMPLES, copy_samples


def test_an_edited_sample_stays_unless_forced(tmp_path):
    name = "sentences/ann/1.txt"
    copy_samples(tmp_path)
    (tmp_path / name).write_text("my own words")
    (tmp_path / "recorder.m4a").unlink()
    copy_samples(tmp_path)
    assert (tmp_path / name).read_text() == "my own words"
    assert (tmp_path / "recorder.m4a").read_bytes() == (SAMPLES / "recorder.m4a").read_bytes()
    copy_samples(tmp_path, force=True)
    assert (tmp_path / name).read_text() == (SAMPLES / name).read_text()
