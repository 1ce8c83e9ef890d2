"""Any document to Markdown. This runs in a helper process.

anydoc reads the office formats. What it would drop without a word is first written into the document as text, by one
small pass for each format. Only its local parser is called, never the functions that can send a file to a hosted OCR.
"""

from missions.tools.documents.kinds import OLE, RTF, ZIP
from missions.tools.documents.limits import AN_ARCHIVE, ENCRYPTED, MAX_CHARACTERS, Converted
from missions.tools.plain_text import Unreadable

DAMAGED = "The file is damaged and can't be read."
# The binary formats take no pass of ours, and don't tell us whether they hold any of these.
_NOT_READ = {
    "doc": "headers, footers, comments, text boxes and drawings",
    "xlsx": "hidden sheets, rows and columns, comments, charts, pictures, and the marking of struck text",
    "ppt": "slide numbers, comments and pictures, and the marking of hidden slides",
}


def convert(content: bytes, is_mail: bool = False, depth: int = 0) -> Converted:
    import anydoc

    from missions.tools.documents import mail, pdf

    try:
        if is_mail:
            done = Converted(mail.read(content, lambda inner, as_mail: convert(inner, as_mail, depth + 1).text, depth))
        else:
            done = Converted(_office(content)) if content.startswith((ZIP, OLE, RTF)) else pdf.read(content)
    except (Unreadable, MemoryError):
        raise
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable("The file is too large when unpacked. Split it, or read it with a program.") from None
    except BaseException:  # the parsers raise all sorts of errors on a broken file, and a panic in Rust is no Exception
        raise Unreadable(DAMAGED) from None
    if len(done.text) > MAX_CHARACTERS:
        raise Unreadable(f"The file is too large when unpacked: the limit is {MAX_CHARACTERS:,} characters.")
    # A PDF's font can map to NUL or half a character, which no database stores.
    return Converted(done.text.replace("\0", "").encode(errors="replace").decode().strip(), done.scanned)


def _office(content: bytes) -> str:
    import anydoc

    from missions.tools.documents import opendocument, rich_text, slides, word, workbook
    from missions.tools.documents.markdown import Writer
    from missions.tools.documents.package import Package

    package = Package(content) if content.startswith(ZIP) else None
    kind = anydoc.format_from_bytes(content)
    if kind is None:
        raise Unreadable(_why_unknown(content))
    notes: list[str]
    if kind == "rtf":
        content, notes = rich_text.prepare(content)
    elif kind == "epub":
        notes = ["Raised and lowered text is not marked: 10⁶ reads as 106."]
    elif package is None or package.main_part.endswith(".bin"):
        notes = [f"In this binary format, these are not read: {_NOT_READ[kind]}. Raised text reads flat: 10⁶ as 106."]
    elif kind == "xlsx":
        return workbook.read(package)
    else:
        notes = {"docx": word.prepare, "pptx": slides.prepare}.get(kind, opendocument.prepare)(package)
        content, notes = package.packed(), notes + package.notes()
    writer = Writer(quotes_are="Speaker notes: " if kind in ("ppt", "pptx", "odp") else "")
    return writer.document(anydoc.to_document(content, kind), notes)


def _why_unknown(content: bytes) -> str:
    if content.startswith(ZIP):
        return AN_ARCHIVE
    if "EncryptedPackage".encode("utf-16-le") in content:
        return ENCRYPTED
    if "__substg1.0_".encode("utf-16-le") in content:
        return "The file is an Outlook message. Save it as .eml."
    return "The file is damaged, or in an Office format that can't be read. Save it as .docx, .xlsx or PDF."
