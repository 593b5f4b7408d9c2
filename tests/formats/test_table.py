import numpy as np
import pandas

from liptrace.features.result import Column, Features
from liptrace.formats.table import write_csv, write_table


def test_pandas_reads_back_every_value(tmp_path):
    values = np.random.default_rng(0).normal(size=(2500, 2)).astype(np.float32)
    values[3, 1] = np.nan
    columns = {"lips": (Column("lips_opening", "mm"), Column("ratio"))}
    features = Features(36_000 + np.arange(2500) / 100, {"lips": values}, columns)
    features.save(tmp_path / "lips.csv")
    table = pandas.read_csv(tmp_path / "lips.csv")
    assert list(table) == ["time_s", "lips_opening_mm", "ratio"]
    np.testing.assert_allclose(table, features.to_pandas(), rtol=1e-7)


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", None, [["=1+1", "@", 'a,"b"', -1.5, np.float32("nan"), None, -3]])
    assert (tmp_path / "t.csv").read_text() == '\'=1+1,\'@,"a,""b""",-1.5,,,-3\n'


def test_files_for_programs_hold_text_exactly(tmp_path):
    write_csv(tmp_path / "t.csv", ["@id"], [["-abc", "=1", -1.5]], exact=True)
    assert (tmp_path / "t.csv").read_text() == "@id\n-abc,=1,-1.5\n"


def test_parquet_keeps_the_text_that_a_csv_must_guard(tmp_path):
    columns = {"label": np.array(["@", "nanny", None], object), "x": np.array([-1, np.nan, 2])}
    for name in ("t.csv", "t.parquet"):
        write_table(tmp_path / name, columns, "features")
    assert (tmp_path / "t.csv").read_text() == "label,x\n'@,-1\nnanny,\n,2\n"
    assert pandas.read_parquet(tmp_path / "t.parquet").equals(pandas.DataFrame(columns))
