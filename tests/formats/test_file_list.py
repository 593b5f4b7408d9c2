import ntpath
from types import SimpleNamespace

import pytest

from liptrace.core.errors import InputError
from liptrace.formats.file_list import listed_names, located, with_lists_read
from liptrace.formats.text_file import read_text


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (path := tmp_path / "list.txt").write_bytes(text.encode(encoding))
        return path

    return saved


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Set blue at café two.\n", each) for each in ("utf-8-sig", "utf-16", "utf-16-le")),
        ("It’s “set blue” at café two.", "cp1252"),
        *((text, "cp1252") for text in ("I don’t know", "mañana niño", "That costs £5")),
        ("Proszę mówić głośniej", "cp1250"),
        ("Už to máš, děkuji. Příští týden přijdu, když to půjde.", "iso8859-2"),
        ("Καλημέρα, τι κάνεις;", "cp1253"),
        ("Yarın görüşürüz", "cp1254"),
        ("Доброе утро", "koi8-r"),
        ("今天天气很好", "gbk"),
        ("안녕하세요", "euc-kr"),
        ("Привет, как у тебя дела?", "cp1251"),
        ("今日は天気がいいですね", "shift_jis"),
        pytest.param("plain " * 50_000 + "é", "utf-8", id="a late accent"),
        ("", "utf-8"),
    ],
)
def test_text_is_read_in_any_encoding(saved, text, encoding):
    assert read_text(saved(text.replace("\n", "\r\n"), encoding), "text") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("La città è così bella", "Perché non può venire?")),
        ("Bu doğru değil", "cp1254"),
        ("très bien, où ça", "mac-roman"),
    ],
)
def test_a_short_legacy_text_is_read_rightly_or_refused(saved, text, encoding):
    try:
        found = read_text(saved(text, encoding), "text")
    except InputError as error:
        found = error.cause.rpartition("; ")[2]
    assert found in (text, "save it as UTF-8")


def test_what_is_not_text_is_refused(saved):
    with pytest.raises(InputError, match="is not a list saved as text"):
        listed_names(saved("PK\3\4" + "".join(map(chr, range(256))), "latin-1"))


@pytest.mark.parametrize(
    "text",
    [
        'video, b.mp4\r\n\r\n# a remark\r\n"s/c.mp4" \r\n',
        "'video, b.mp4'\n;;\ns/c.mp4;;",
        "My list;\nSpeaker;Age, years;File name\nann;3;video, b.mp4\n;\nbob;;s/c.mp4\n",
        'path,note\n"video, b.mp4","two\nlines"\ns/c.mp4,2',
        "File\nvideo, b.mp4\ns/c.mp4",
    ],
)
def test_lists_as_people_save_them(saved, text):
    assert listed_names(saved(text)) == ["video, b.mp4", "s/c.mp4"]


def test_an_open_quotation_does_not_swallow_the_rest(saved):
    with pytest.raises(InputError, match="line 2 has a quotation mark"):
        listed_names(saved('file,note\na.mp4,"oops\nb.mp4,fine\n'))


def test_a_list_stands_for_its_files_in_order(saved, tmp_path):
    (tmp_path / "b.mp4").touch()
    listed = str(saved("b.mp4\ns\\a.mp4\n./b.mp4"))
    assert with_lists_read(["x.mp4", listed]) == [
        "x.mp4",
        str(tmp_path / "b.mp4"),
        str(tmp_path / "s/a.mp4"),
    ]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        (r"C:\data\a.mp4", r"C:\data\a.mp4"),
        ("C:/data/a.mp4", r"C:\data\a.mp4"),
        (r"s1\a.mp4", r"D:\lists\s1\a.mp4"),
    ],
)
def test_paths_on_windows(monkeypatch, name, path):
    monkeypatch.setattr("liptrace.formats.file_list.os", SimpleNamespace(path=ntpath))
    assert located(r"D:\lists", name) == path
