import random
import zipfile
from datetime import date, datetime, time, timedelta
from io import BytesIO

import pytest
from docx import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from missions.tools import documents
from missions.tools.documents import Unreadable, decode, replace_once, to_text
from tests.pure.samples import pdf, saved, workbook

TABLE = "name;city;total\nJürgen Müller;Köln;1.234,50\nKäthe Groß;Düsseldorf;17,00\n"
RUSSIAN = "Отчёт за январь готов.\nПродажи выросли, а расходы остались прежними.\n"
JAPANESE = "一月の報告書ができました。\n売上は増えましたが、費用は変わりません。\n"
JAPANESE += "来週の会議で、新しい計画について話し合います。\n"


def archive(**parts):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "mark", "encoding"),
    [
        *[(TABLE, "\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")],
        *[(TABLE, "", encoding) for encoding in ("utf-8", "cp1252")],
        (RUSSIAN, "", "cp1251"),
        (JAPANESE, "", "cp932"),
    ],
)
def test_text_is_read_and_edited_in_the_form_it_was_saved(text, mark, encoding, line_end):
    def as_saved(text):
        return (mark + text.replace("\n", line_end)).encode(encoding)

    first = text.splitlines(keepends=True)[0]
    changed = text.replace(first, f"one\ntwo {text[-9:-2]}\n")
    assert to_text("table.csv", as_saved(text)) == text
    assert replace_once(as_saved(text), first, f"one\r\ntwo {text[-9:-2]}\n") == as_saved(changed)
    assert decode(as_saved(text)).encode(changed) == as_saved(changed)


@pytest.mark.parametrize("line", ["Muñoz,Málaga", "Total: 45 €", "café,3.50", "São Paulo,João", "© 2024", "Zoë,Brontë"])
def test_a_short_western_file_from_windows_keeps_its_letters(line):
    assert to_text("table.csv", f"{line}\r\n".encode("cp1252")) == f"{line}\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32"])
def test_a_form_that_no_editor_saves_is_refused_and_not_misread(encoding):
    with pytest.raises(Unreadable, match="save it as UTF-8"):
        to_text("table.csv", TABLE.encode(encoding))


def test_an_edit_leaves_every_other_byte_alone_whatever_the_line_ends():
    dice = random.Random(3)
    for _ in range(300):
        before, after = ("".join(dice.choices(["a", "é", "😀", "\n", "\r\n", "\r"], k=12)) for _ in range(2))
        content = f"{before}OLD{after}".encode()
        expected = f"{before}new{after}".encode()
        file = decode(content)
        assert replace_once(content, "OLD", "new") == file.encode(file.text.replace("OLD", "new")) == expected
        assert file.encode(file.text) == content


def test_a_stray_nul_does_not_make_a_file_binary():
    content = TABLE.replace("Köln", "Köln\0").encode()
    assert to_text("table.csv", content) == TABLE
    assert replace_once(content, "17,00", "18,00") == content.replace(b"17,00", b"18,00")


def test_lines_between_two_changes_keep_their_ends():
    assert decode(b"a\r\nb\nc\r\nd\r\n").encode("A\nb\nc\nD\nE\n") == b"A\r\nb\nc\r\nD\r\nE\r\n"


@pytest.mark.parametrize(
    ("content", "old", "cause"),
    [
        (b"one two", "three", "not found"),
        (b"a a a", "a", "found 3 times"),
        (b"aaa", "aa", "found 2 times"),
        (b"one", "", "is empty"),
        (RUSSIAN.encode("cp1251"), "январь", "cp1251, which can't hold '✓'"),
    ],
)
def test_an_edit_that_can_not_be_made_names_the_cause(content, old, cause):
    with pytest.raises(Unreadable, match=cause):
        replace_once(content, old, "✓")


def test_a_pdf_is_read_page_by_page():
    assert to_text("download", pdf("Revenue rose.", "", "Costs fell.")) == (
        "[Page 1]\nRevenue rose.\n\n[Page 2]\n(No text on this page. It may be a scan.)\n\n[Page 3]\nCosts fell."
    )


def test_a_pdf_that_opens_without_a_password_is_read():
    assert to_text("a.pdf", pdf("No printing.", password="")) == "[Page 1]\nNo printing."


def test_a_word_file_gives_headings_lists_tables_and_headers_in_order():
    document = Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.add_heading("Sales", 2)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Region"
    table.cell(0, 2).text = "Total"
    for cell, text in zip(table.rows[1].cells, ["North\nEast", "a|b", "12"], strict=True):
        cell.text = text
    document.add_paragraph("Call Oslo", "List Bullet")
    assert to_text("a.docx", saved(document)) == (
        "## Sales\n| Region |  | Total |\n| North East | a\\|b | 12 |\n- Call Oslo\n\n[Header]\nDraft"
    )


def test_a_word_file_is_read_with_its_tracked_changes_accepted():
    document = Document()
    control = f"""<w:sdt {nsdecls("w")}><w:sdtContent><w:p><w:r><w:t>Pay </w:t></w:r>
        <w:del><w:r><w:delText>10</w:delText></w:r></w:del><w:ins><w:r><w:t>20</w:t></w:r></w:ins>
        </w:p></w:sdtContent></w:sdt>"""
    document.element.body.insert(0, parse_xml(control))
    assert to_text("a.docx", saved(document)) == "Pay 20"


def test_a_workbook_gives_every_sheet_with_iso_dates():
    book = workbook(
        Sales=[["Item", None, "Sum"], [], ["Tea, green", date(2027, 1, 2), 0.1 + 0.2], ["007", True, "=C3*2"]],
        Times=[[datetime.fromisoformat("2027-01-02T03:04:05"), time(9, 30), timedelta(hours=26), "=1+1"]],
    )
    book["Times"].sheet_state = "hidden"
    assert to_text("a.xlsx", saved(book)) == (
        '[Sheet: Sales]\nItem,,Sum\n"Tea, green",2027-01-02,0.3\n007,True,=C3*2\n\n'
        "[Sheet: Times (hidden)]\n2027-01-02T03:04:05,09:30:00,26:00:00,=1+1"
    )


def test_a_formula_gives_its_saved_result_and_a_wrong_declared_size_hides_nothing():
    with zipfile.ZipFile(BytesIO(saved(workbook(S=[[2, "=A1*2"], [5]])))) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b"<v></v>", b"<v>4</v>").replace(b"A1:B2", b"A1:A1")
    assert to_text("a.xlsx", archive(**parts)) == "[Sheet: S]\n2,4\n5"


def test_a_huge_sparse_sheet_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_CELLS", 100_000)
    with pytest.raises(Unreadable, match="by row 7 of “Wide”"):
        to_text("a.xlsx", saved(workbook(Wide=[{"XFD": 1}] * 50)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"\x89PNG\r\n\x1a\n" + random.Random(4).randbytes(2000), "binary"),
        (lambda: bytes(100), "binary"),
        (lambda: archive(notes="hello"), "zip archive"),
        (lambda: pdf("Secret", password="sesame"), "encrypted"),
        (lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(500), "old binary Office format"),
        (lambda: pdf("", ""), "scanned"),
        (lambda: pdf("Cut off")[:200], "damaged"),
        (lambda: saved(workbook(S=[[1]]))[:900], "damaged"),
        (lambda: archive(**{"word/document.xml": bytes(documents.MAX_BYTES + 10**6)}), "too large when unpacked"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(make, cause):
    with pytest.raises(Unreadable, match=cause):
        to_text("file", make())


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"a,b\n1,2\n"])
def test_text_with_a_misleading_name_is_read_as_text(content):
    assert to_text("report.pdf", content) == to_text("report.xlsx", content) == content.decode()
