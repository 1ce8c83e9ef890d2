import random
import zipfile
from datetime import date, datetime, time, timedelta
from email.message import EmailMessage
from io import BytesIO
from types import SimpleNamespace

import pytest
from docx import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Font
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import Text

from missions.tools import documents
from missions.tools.documents import document_kind, holds, is_document, page_image, scanned_pages, to_text
from missions.tools.documents import workbook as workbooks
from missions.tools.documents.convert import convert
from missions.tools.markup import MERGED_NOTE
from missions.tools.plain_text import Unreadable
from tenants.scoping import in_tenant
from tests.pure.samples import entries, open_document, pdf, picture, presentation, saved, workbook

TABLE = "name;city;total\nJürgen Müller;Köln;1.234,50\nKäthe Groß;Düsseldorf;17,00\n"


def archive(**parts):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return buffer.getvalue()


def rewritten(content, part, *replacements):
    with zipfile.ZipFile(BytesIO(content)) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    for old, new in replacements:
        assert old.encode() in parts[part]
        parts[part] = parts[part].replace(old.encode(), new.encode())
    return archive(**parts)


def test_a_pdf_keeps_its_pages_and_columns_and_names_its_scans():
    rows = [
        ["Date", "Payee", "Paid out", "Paid in"],
        ["02 Jan", "Alder", "120.00", ""],
        ["03 Jan", "Elm", "", "340.00"],
    ]
    statement = [(20 + 70 * x, 200 - 20 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text]
    total = [(20, 200, "The number of crates that arrived in good order is"), (150, 10, "12")]
    writer = PdfWriter(BytesIO(pdf(statement, "", total)))
    writer.append(BytesIO(picture("pdf")))
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text="Ask the bank"))
    field = writer.add_annotation(2, entries(Subtype="/Widget", FT="/Tx", T="Signed by", V="Müller", Rect=[0, 0, 9, 9]))
    writer.root_object.update(entries(AcroForm=entries(Fields=[field.indirect_reference])))
    writer.add_attachment("invoice.xml", b"<a/>")
    writer.write(file := BytesIO())
    attached, first, blank, third, scan = to_text("download", content := file.getvalue()).split("\n\n[Page ")
    assert attached == "[Files attached to the PDF, not shown: invoice.xml]"
    assert "|Date|Payee|Paid out|Paid in|\n|---|---|---|---|\n|02 Jan|Alder|120.00||\n|03 Jan|Elm||340.00|" in first
    assert first.endswith("[Comment: Ask the bank]") and blank == "2]\n[It is blank.]"
    assert "12" in third and third.endswith("[Form field] Signed by: Müller")
    assert scan == "4]\n[Page 4 is a picture, with no text that can be read.]"
    assert (scanned_pages("download", content), scanned_pages("a.txt", b"text")) == ([4], [])
    image = page_image(content, 4)
    red, green, _ = Image.open(BytesIO(image.data)).getpixel((700, 300))
    assert (image.width, image.height, red > 240, green < 20) == (1568, 784, True, True)
    with pytest.raises(Unreadable, match=r"no page 5\. The PDF has 4"):
        page_image(content, 5)


def test_a_pdf_that_opens_without_a_password_or_after_other_bytes_is_read():
    assert to_text("a.pdf", pdf("No printing.", password="")).endswith("No printing.")
    assert to_text("a.pdf", b"Warning: line 3\n" + pdf("Revenue rose.")).endswith("Revenue rose.")


def test_a_word_file_reads_as_it_looks():
    document = Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.add_heading("Sales", 2)
    line = document.add_paragraph("my_key_ is 10")
    line.add_run("6").font.superscript = True
    line.add_run(" of H")
    line.add_run("2").font.subscript = True
    line.add_run("O at ")
    line.add_run("400").font.strike = True
    document.add_comment(line.add_run("350"), "Too low", author="Legal")
    line.add_run("old").font.hidden = True
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Region"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "North"
    for (row, column), text in {(0, 2): "Total", (1, 1): "a|b", (1, 2): "12", (2, 1): "x\ny", (2, 2): "13"}.items():
        table.cell(row, column).text = text
    document.add_picture(BytesIO(picture()))
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for n, (kind, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "%3.")])
    )
    numbering, names = document.part.numbering_part.element, nsdecls("w", "m")
    numbering.insert(0, parse_xml(f'<w:abstractNum {names} w:abstractNumId="77">{levels}</w:abstractNum>'))
    numbered = numbering.add_num(77).numId
    for level, text in [(0, "Rent"), (0, "Ending"), (1, "Notice"), (2, "By post")]:
        place = f'<w:numPr {names}><w:ilvl w:val="{level}"/><w:numId w:val="{numbered}"/></w:numPr>'
        document.add_paragraph(text)._p.get_or_add_pPr().append(parse_xml(place))
    control = f"""<w:sdt {names}><w:sdtContent><w:p><w:r><w:t xml:space="preserve">Take </w:t></w:r>
        <w:del><w:r><w:delText>10</w:delText></w:r></w:del><w:ins><w:r><w:t>20</w:t></w:r></w:ins>
        <w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t xml:space="preserve">g or </w:t></w:r>
        <m:oMath><m:r><m:t>0.37×A</m:t></m:r></m:oMath>
        <w:r><w:fldChar w:fldCharType="begin">
        <w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>
        <w:r><w:fldChar w:fldCharType="end"/></w:r></w:p></w:sdtContent></w:sdt>"""
    document.element.body.insert(0, parse_xml(control))
    assert to_text("a.docx", saved(document)).split("\n\n") == [
        f"[The document has tracked changes, and is shown as if they were accepted.]\n[{MERGED_NOTE}]",
        r"Take 20μg or $0.37\times A$☒",
        "## Sales",
        "my_key_ is 10<sup>6</sup> of H<sub>2</sub>O at ~~400~~350 [Comment by Legal: Too low][Hidden text: old]",
        "| Region | ← | Total |\n| --- | --- | --- |\n| North | a\\|b | 12 |\n| ↑ North | x<br>y | 13 |",
        "[Picture, not shown]",
        "1. Rent\n2. Ending\n  2.1 Notice\n    i. By post",
        "[Header] Draft",
    ]


@pytest.mark.parametrize("slice_cells", [1, 50_000])
def test_a_workbook_reads_as_it_looks_however_it_is_sliced(monkeypatch, slice_cells):
    power = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    book = workbook(
        Shops=[[], [None, "Alder", 0.045, 2134, 80], [None, None, 0.1 + 0.2, "=C2*2", 400], [None, power, True]],
        Times=[[datetime.fromisoformat("2027-01-02T03:04:05"), date(2027, 1, 2), time(9, 30), timedelta(hours=26)]],
        Empty=[],
    )
    shops = book["Shops"]
    for cell, number_format in {"C2": "0.0%", "D2": "00000", "E2": '"€"0.00'}.items():
        shops[cell].number_format = number_format
    shops.merge_cells("B2:B3")
    shops["E3"].font, shops["C3"].comment = Font(strike=True), Comment("A guess", "")
    shops["B1048576"], shops["B1048576"].hyperlink = "Stray", "https://a.example/"
    shops.row_dimensions[4].hidden = shops.column_dimensions["D"].hidden = True
    shops.add_chart(BarChart(), "H2")
    book["Times"].sheet_state = "hidden"
    monkeypatch.setattr(workbooks, "SLICE_CELLS", slice_cells)
    assert convert(saved(book)).text.splitlines() == [
        *(f"[{MERGED_NOTE}]", "", "[Sheet: Shops]", "[1 chart, not shown]"),
        *("|  | B | C | D (hidden) | E |", "| --- | --- | --- | --- | --- |"),
        "| 2 | Alder | 4.5% | 02134 | €80.00 |",
        "| 3 | ↑ Alder | 0.3 [Comment: A guess] | =C2*2 (not calculated) | ~~400~~ |",
        "| 4 (hidden) | 10<sup>6</sup> | TRUE |  |  |",
        "| 1048576 | [Stray](https://a.example/) |  |  |  |",
        *("", "[Sheet: Times (hidden)]", "|  | A | B | C | D |", "| --- | --- | --- | --- | --- |"),
        "| 1 | 2027-01-02 03:04:05 | 2027-01-02 | 09:30:00 | 26:00:00 |",
        *("", "[Sheet: Empty]", "It is empty."),
    ]


def test_a_formula_gives_its_saved_result_and_a_wrong_declared_size_hides_nothing():
    content, sheet = saved(workbook(S=[[2, "=A1*2"], [5]])), "xl/worksheets/sheet1.xml"
    worked = rewritten(content, sheet, ("<v></v>", "<v>4</v>"), ("A1:B2", "A1:A1"))
    assert to_text("a.xlsx", worked).endswith("| 1 | 2 | 4 |\n| 2 | 5 |  |")
    zero = rewritten(content, sheet, ("<v></v>", "<v>0</v>"))
    assert "| =A1*2 (not calculated) |" in to_text("a.xlsx", zero)
    assert "| 2 | 0 |" in to_text("a.xlsx", rewritten(zero, "xl/workbook.xml", ('fullCalcOnLoad="1"', "")))


def test_a_huge_sparse_sheet_is_refused(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 30_000)
    with pytest.raises(Unreadable, match="stray cells"):
        convert(saved(workbook(Wide=[{"XFD": 1}] * 2)))


def test_slides_are_numbered():
    raised = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    content = presentation((raised, ""), ("<a:r><a:t>Spare</a:t></a:r>", 'show="0"'))
    assert to_text("a.pptx", content) == "[Slide 1]\n\n10<sup>6</sup>\n\n[Slide 2 (hidden)]\n\nSpare"
    first, *_, last = to_text("a.pptx", rewritten(content, "ppt/0.xml", ("</p:sp>", ""))).splitlines()
    assert (first, last) == ("[Slide 1 is damaged and left out.]", "Spare")


def test_opendocument_and_rtf_keep_raised_text_and_say_what_is_hidden():
    styles = """<style:style style:name="up" style:family="text">
        <style:text-properties style:text-position="super 58%"/></style:style>
        <style:style style:name="off" style:family="table">
        <style:table-properties table:display="false"/></style:style>"""
    line = """<text:p>10<text:span text:style-name="up">6</text:span>"""
    line += "<office:annotation><text:p>Sure?</text:p></office:annotation>cells</text:p>"
    assert to_text("a", open_document("text", line, styles)) == "10<sup>6</sup> [Comment: Sure?] cells"
    row = '<table:table-row><table:table-cell table:formula="of:=1+1"/></table:table-row>'
    sheets = f'<table:table table:name="A">{row}</table:table>'
    sheets += f'<table:table table:name="B" table:style-name="off">{row}</table:table>'
    assert "## B (hidden)\n\n| =1+1 (not calculated) |" in to_text("a", open_document("spreadsheet", sheets, styles))
    rtf = rb"{\rtf1\ansi{\header Draft}10{\super\insrsid7 6} H\sub 2\nosupersub O \'80{\strike 400}350\par}"
    assert to_text("a", rtf) == "[Its headers and footers are not shown.]\n\n10<sup>6</sup> H<sub>2</sub>O €~~400~~350"


def test_mail_gives_its_headers_its_body_and_what_is_attached():
    mail, earlier = EmailMessage(), EmailMessage()
    mail["From"], mail["Subject"], earlier["Subject"] = "Büro <office@a.example>", "Gebühren", "First"
    earlier.set_content("Grüße", charset="latin-1", cte="quoted-printable")
    mail.set_content("View this in a browser.")
    mail.add_alternative("<p>Pay <s>400</s> 350 €</p>", subtype="html")
    mail.add_attachment(saved(workbook(S=[["Fee"]])), "application", "octet-stream", filename="fees.xlsx")
    mail.add_attachment(pdf("Secret", password="sesame"), "application", "pdf", filename="locked.pdf")
    mail.add_attachment(b"\0\1\2", "image", "png", filename="logo.png")
    mail.add_attachment(earlier)
    content = mail.as_bytes()
    assert to_text("a.EML", content.replace(b"\n", b"\r\n")).split("\n\n") == [
        "From: Büro <office@a.example>\nSubject: Gebühren\nAttached: fees.xlsx, locked.pdf, logo.png, message/rfc822",
        "Pay ~~400~~ 350 €",
        "[Attachment: fees.xlsx]\n[Sheet: S]\n|  | A |\n| --- | --- |\n| 1 | Fee |\n[End of fees.xlsx]",
        "[Attachment, not shown: locked.pdf. The PDF is encrypted. Save a copy without the password.]",
        "[Attachment, not shown: logo.png (image/png, 3 bytes)]",
        "[Attachment: message/rfc822]\nSubject: First",
        "Grüße\n[End of message/rfc822]",
    ]
    assert not is_document("notes.txt", content) and not is_document("a.eml", b"Dear all: hello")


def test_a_document_is_converted_once_for_each_tenant_and_few_are_kept(monkeypatch):
    conversions, parsed = [], documents.parsed
    monkeypatch.setattr(documents, "parsed", lambda *given: conversions.append(1) or parsed(*given))
    monkeypatch.setattr(documents, "MOST_KEPT", 2)
    content, counts = pdf("Read me once."), []
    for tenant in (1, 1, 2, 1, 3, 1, 2):
        with in_tenant(SimpleNamespace(pk=tenant)):
            assert "Read me once." in to_text("a.pdf", content) and not scanned_pages("b.pdf", content)
        counts.append(len(conversions))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


def test_stop_ends_a_conversion():
    content = rb"{\rtf1 " + rb"{\super 1}\par " * 2_000_000 + b"}"
    with pytest.raises(Unreadable, match="interrupted"):
        to_text("a.rtf", content, cancelled=lambda: True)


def test_a_check_finds_text_across_formatting_but_joins_no_numbers():
    book = workbook(S=[[20, "Tea", 1234]])
    book["S"]["C1"].number_format = "#,##0"
    assert [holds("a.xlsx", saved(book), text) for text in ("Tea,1234", "120", "**")] == [True, False, False]
    assert holds("a.rtf", rb"{\rtf1 {\b Total:} 5}", "Total: 5") and not holds("a.md", b"**Total:** 5", "Total: 5")


def test_a_name_says_whether_text_may_be_written_to_it():
    names = ["a/Lease.DOCX", "a.pdf", "a.tar.gz", "a.png", "a.svg", "a.eml", "a.rtf", "pdf", "a.pdf/notes"]
    assert list(map(document_kind, names)) == ["a Word document", "a PDF", "an archive", "an image", *[None] * 5]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"\x89PNG\r\n\x1a\n" + random.Random(4).randbytes(2000), "binary"),
        (lambda: bytes(100), "binary"),
        (lambda: archive(notes="hello"), "zip archive"),
        (lambda: pdf("Secret", password="sesame"), "encrypted"),
        (lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(500), "Save it as .docx"),
        (presentation, "no slides"),
        (lambda: pdf("Cut off")[:200], "damaged"),
        (lambda: saved(workbook(S=[[1]]))[:-200], "damaged"),
        (lambda: rewritten(saved(workbook(S=[[1]])), "xl/worksheets/sheet1.xml", ("</row>", "")), "damaged"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(make, cause):
    with pytest.raises(Unreadable, match=cause):
        to_text("file", make())


def test_a_file_that_grows_too_much_is_not_unpacked(monkeypatch):
    monkeypatch.setattr("missions.tools.documents.package.MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(Unreadable, match="too large when unpacked: the limit is 1 MB"):
        convert(archive(**{"word/document.xml": bytes(10**6 + 1)}))


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"a,b\n1,2\n"])
def test_text_with_a_misleading_name_is_read_as_text(content):
    assert to_text("report.pdf", content) == to_text("report.xlsx", content) == content.decode()
