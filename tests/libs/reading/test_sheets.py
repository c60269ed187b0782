import zipfile
from datetime import UTC, datetime

import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.reader import read_table
from footfall.reading.settings import ReadingSettings

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
HEADER = ["user_id", "time", "x", "y"]
TIME = datetime(2026, 3, 14, 10, 4, 50)


def cell(value, first_day):
    if isinstance(value, datetime):
        return f's="1"><v>{(value - first_day).total_seconds() / 86400}</v>'
    if isinstance(value, str):
        return f't="inlineStr"><is><t>{value}</t></is>'
    return f"><v>{value}</v>"


def workbook(path, sheets, is_1904=False, merged=""):
    """The least that makes an xlsx file."""
    first_day = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    listed = links = ""
    with zipfile.ZipFile(path, "w") as parts:
        for n, (name, rows) in enumerate(sheets.items(), 1):
            listed += f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>'
            links += f'<Relationship Id="r{n}" Type="{RELATIONS}/worksheet" Target="{n}.xml"/>'
            cells = ("".join(f"<c {cell(each, first_day)}</c>" for each in row) for row in rows)
            data = f"<sheetData><row>{'</row><row>'.join(cells)}</row></sheetData>"
            data += merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
            parts.writestr(f"xl/{n}.xml", f"<worksheet {MAIN}>{data}</worksheet>")
        book = f'<workbookPr date1904="{int(is_1904)}"/><sheets>{listed}</sheets>'
        parts.writestr(
            "xl/workbook.xml", f'<workbook {MAIN} xmlns:r="{RELATIONS}">{book}</workbook>'
        )
        parts.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        link = f'<Relationship Id="r" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        parts.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        styles = '<numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd h:mm:ss"/></numFmts>'
        styles += '<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs>'
        parts.writestr("xl/styles.xml", f"<styleSheet {MAIN}>{styles}</styleSheet>")
    return path


@pytest.fixture
def read(tmp_path):
    def read(sheets, kind=kinds.POINTS, settings=None, **how):
        path = workbook(tmp_path / "book.xlsx", sheets, **how)
        settings = ReadingSettings(**settings or {})
        return read_table(path, kind, settings, SiteClock("UTC")).rows.to_pydict()

    return read


@pytest.mark.parametrize("is_1904", [False, True])
def test_cells_keep_their_values(read, is_1904):
    sheets = {"Points": [HEADER, [491701234567, TIME, 1.234, "2,5"]]}
    assert read(sheets, settings={"decimal_comma": True}, is_1904=is_1904) == {
        "user_id": ["491701234567"],
        "time": [TIME.replace(tzinfo=UTC)],
        "x": [1.234],
        "y": [2.5],
        "floor": [None],
    }


def test_rows_go_on_in_later_sheets_and_notes_are_passed_over(read):
    sheets = {
        "Cover": [["Export"]],
        "First": [HEADER, ["a1", TIME, 1, 2]],
        "Second": [["bob", TIME, 1, 2]],
        "Notes": [["Made", "by", "the", "vendor"]],
        "Third": [HEADER[::-1], [2, 1, TIME, "c3"]],
    }
    assert read(sheets)["user_id"] == ["a1", "bob", "c3"]


def test_a_list_of_shops_goes_on_too_but_not_into_a_summary(read):
    sheets = {"A": [["shop_id", "price"], ["s1", 5]], "B": [["s22", 6]], "C": [["Floor 1", 2]]}
    assert read(sheets, kinds.SHOPS)["shop_id"] == ["s1", "s22"]


def test_rows_under_another_header_are_not_passed_over(read):
    sheets = {"A": [HEADER, ["a", TIME, 1, 2]], "B": [["mac", "at", "x", "y"], ["b", TIME, 1, 2]]}
    with pytest.raises(FootfallError, match="the sheet 'B'"):
        read(sheets)


def test_an_id_of_more_digits_than_a_cell_keeps_is_refused(read):
    with pytest.raises(FootfallError, match="lost digits"):
        read({"Points": [HEADER, [1234567890123450, TIME, 1, 2]]})


def test_a_floor_may_be_the_name_of_a_sheet_or_a_merged_cell(read):
    assert read({"B1": [["shop_id"], ["a"]], "Level 2": [["shop_id"], ["b"]]}, kinds.SHOPS)[
        "floor"
    ] == [-1, 2]
    sheets = {"Shops": [["shop_id", "floor"], ["a", 3], ["b"]]}
    assert read(sheets, kinds.SHOPS, merged="B2:B3")["floor"] == [3, 3]
