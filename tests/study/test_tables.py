import csv
import io
from zipfile import ZipFile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldcast.study.errors import StudyError
from boldcast.study.tables import read_table

CLEAN = "participant_id,site,score\n007,Zürich,1.5\n008,Malmö,2\n"
SAVED = {
    "tabs": CLEAN.replace(",", "\t").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "title": ("Trial export\nMade by: the clinic, January,\n\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "letter case": CLEAN.replace("participant_id,site", "Participant ID , SITE").encode(),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_a_table_was_saved_it_reads_the_same(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    table = read_table(tmp_path / "t.csv")
    assert table.columns["participant_id"] == ["007", "008"]
    assert table.columns["site"] == ["Zürich", "Malmö"]
    assert table.parse_column("score") == [1.5, 2]


def test_a_lone_unusual_character_is_not_taken_for_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_text("name,x\nLeft\N{NO-BREAK SPACE}A,\N{MINUS SIGN}39.6\n")
    table = read_table(tmp_path / "t.csv")
    assert (table.columns["name"], table.parse_column("x")) == (["Left A"], [-39.6])


def test_excel(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"participant_id": str})
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    table = read_table(tmp_path / "t.xlsx")
    assert (table.columns["participant_id"], table.parse_column("score")) == (
        ["007", "008"],
        [1.5, 2],
    )
    assert table.lines == [4, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n", "no rows"),
        ("a,A\n1,2\n", "more than one column is named a"),
        ("a,b,c,d\n1,2,3,4\n1,2,3,4,5\n", "line 3: 5 cells"),
        ("a;b\n1,234;2\n", "line 2, column a: '1,234' may be"),
        ("a,b\n1,2\nx,3\n", "line 3, column a: 'x' is not a number"),
    ],
)
def test_what_is_unclear_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(StudyError, match=message):
        read_table(tmp_path / "t.csv").parse_column("a")


cell = st.text('abc 12,;"é', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cell, cell, cell), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_cells_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("t") / "t.txt"
    with path.open("w", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([("x", "y", "z"), *rows])
    assert list(zip(*read_table(path).columns.values(), strict=True)) == rows


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,250", "0,125"], [1.25, 0.125]),
        (["1.250", "0.125"], [1.25, 0.125]),
        (["1.234,5", "2,500"], [1234.5, 2.5]),
        (["1,234.5", "2.500"], [1234.5, 2.5]),
        (["1,250", "0.125"], None),
        (["1.250", "0,125"], None),
    ],
)
def test_file_has_one_decimal_mark(tmp_path, cells, numbers):
    (tmp_path / "t.csv").write_text("a;b\n" + "".join(f"{cell};x\n" for cell in cells))
    if numbers:
        assert read_table(tmp_path / "t.csv").parse_column("a") == numbers
    else:
        with pytest.raises(StudyError, match="may be a decimal or thousands"):
            read_table(tmp_path / "t.csv").parse_column("a")


@pytest.mark.parametrize("last_note", ["fine", "5'10\""])
def test_unclosed_quote_is_refused_but_multiline_cell_is_read(tmp_path, last_note):
    (tmp_path / "t.csv").write_text(f'id,x,note\n1,2,"better\n2,3,same\n3,4,{last_note}\n')
    with pytest.raises(StudyError, match="line 2: a quotation mark is not closed"):
        read_table(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text('id,x,note\n1,2,"better,\nbut tired"\n2,3,same\n')
    assert read_table(tmp_path / "t.csv").columns["id"] == ["1", "2"]


def write_edited_workbook(path, old, new):
    pd.DataFrame({"id": range(8), "x": 1.5}).to_excel(stream := io.BytesIO(), index=False)
    with ZipFile(stream) as source, ZipFile(path, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))


def test_stored_sheet_size_is_not_trusted(tmp_path):
    write_edited_workbook(tmp_path / "t.xlsx", b'ref="A1:B9"', b'ref="A1:B3"')
    assert read_table(tmp_path / "t.xlsx").columns["id"] == list("01234567")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>', "GB of memory"),
        (b"<row><c", "damaged"),
    ],
)
def test_oversized_or_damaged_workbook_gives_short_error(tmp_path, ending, message):
    write_edited_workbook(tmp_path / "t.xlsx", b"</sheetData>", ending)
    with pytest.raises(StudyError, match=message):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "not a workbook"),
        ("t.csv", b"PK\x03\x04" + bytes(600), "binary"),
        ("t.csv", b"a,b\n" + b"1," * 2_000_000, "line 2: over"),
    ],
    ids=["xls", "binary", "long line"],
)
def test_unreadable_content_gives_short_error(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(StudyError, match=message):
        read_table(tmp_path / name)
