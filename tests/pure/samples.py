"""Small documents, made in memory."""

from io import BytesIO

from openpyxl import Workbook
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NumberObject, StreamObject, TextStringObject

from missions.tools.documents.package import zipped


def saved(document):
    buffer = BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def picture(kind="png"):
    Image.new("RGB", (200, 100), "red").save(buffer := BytesIO(), kind)
    return buffer.getvalue()


def entries(**values):
    def of_pdf(value):
        if isinstance(value, str):
            return NameObject(value) if value.startswith("/") else TextStringObject(value)
        if isinstance(value, list):
            return ArrayObject(map(of_pdf, value))
        return NumberObject(value) if isinstance(value, int) else value

    return DictionaryObject({NameObject(f"/{key}"): of_pdf(value) for key, value in values.items()})


def pdf(*pages, password=None):
    """A page is one line of text, or a list of (x, y, text)."""
    writer = PdfWriter()
    font = entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for texts in pages:
        page = writer.add_blank_page(300, 300)
        page.update(entries(Resources=entries(Font=entries(F1=font))))
        placed = [(20, 200, texts)] * bool(texts) if isinstance(texts, str) else texts
        stream = StreamObject()
        stream.set_data("\n".join(f"BT /F1 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in placed).encode())
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    buffer = BytesIO()
    writer.write(buffer)
    return buffer.getvalue()


def presentation(*slides):
    """A slide is the XML of its runs, and its own attributes."""
    base = "http://schemas.openxmlformats.org"
    names = f'xmlns:p="{base}/presentationml/2006/main" xmlns:a="{base}/drawingml/2006/main"'
    relations, places = f"{base}/officeDocument/2006/relationships", range(len(slides))
    listed = "".join(f'<p:sldId id="{256 + n}" r:id="s{n}"/>' for n in places)
    related = "".join(f'<Relationship Id="s{n}" Type="{relations}/slide" Target="{n}.xml"/>' for n in places)
    parts = {
        "ppt/presentation.xml": f'<p:presentation {names} xmlns:r="{relations}"><p:sldIdLst>{listed}</p:sldIdLst>'
        "</p:presentation>",
        "ppt/_rels/presentation.xml.rels": f'<Relationships xmlns="{base}/package/2006/relationships">{related}'
        "</Relationships>",
    }
    for n, (runs, attributes) in enumerate(slides):
        shapes = f"<p:spTree><p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp></p:spTree>"
        parts[f"ppt/{n}.xml"] = f"<p:sld {names} {attributes}><p:cSld>{shapes}</p:cSld></p:sld>"
    return zipped(parts)


def open_document(kind, body, styles):
    prefixes = ("office", "style", "text", "table")
    names = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in prefixes)
    content = f"""<office:document-content {names}><office:automatic-styles>{styles}</office:automatic-styles>
        <office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"""
    return zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})
