"""Telling what a file is, without parsing it."""

import re
from pathlib import PurePosixPath

ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"  # Office before 2007, and the wrapper of any Office file with a password
RTF = b"{\\rtf"
_PDF = b"%PDF-"
_BOM = b"\xef\xbb\xbf"
_IN_A_DOCUMENT = (
    b"[Content_Types].xml",
    b"word/document.xml",
    b"xl/workbook.",
    b"ppt/presentation.xml",
    b"mimetypeapplication/",
    b"content.xml",
)
_MAIL_HEADER = re.compile(rb"(?im)^(?:from|to|subject|date|received|mime-version|message-id):")
_FIRST_HEADER = re.compile(rb"From |[!-9;-~]+:")

_ENDINGS = {
    "a PDF": "pdf",
    "a Word document": "doc docx docm dotx",
    "an Excel workbook": "xls xlsx xlsm xlsb xltx",
    "a PowerPoint presentation": "ppt pptx pptm pps ppsx potx",
    "an OpenDocument file": "odt ods odp odg ott",
    "an e-book": "epub",
    "an image": "png jpg jpeg gif webp bmp tif tiff ico heic avif",
    "an archive": "zip gz tgz bz2 xz zst tar 7z rar jar whl",
}
_KINDS = {f".{ending}": kind for kind, endings in _ENDINGS.items() for ending in endings.split()}


def document_kind(path: str) -> str | None:
    """What a file of this name is, in words, if that is a binary format which text would not make."""
    return _KINDS.get(PurePosixPath(path).suffix.lower())


def is_document(name: str, content: bytes) -> bool:
    """Whether the bytes are of a format that is converted to be read. Plain text is not, whatever it is called."""
    if content.startswith(ZIP):
        return any(mark in content for mark in _IN_A_DOCUMENT) or document_kind(name) not in (None, "an archive")
    start = content[:1024]
    is_pdf = start.removeprefix(_BOM).lstrip().startswith(_PDF) or (name.lower().endswith(".pdf") and _PDF in start)
    return is_pdf or content.startswith((OLE, RTF)) or is_mail(name, content)


def is_mail(name: str, content: bytes) -> bool:
    """Mail has no signature, and notes may start with "From:" too. So here the name counts."""
    start = without_lead(content[:20_000])
    return name.lower().endswith(".eml") and bool(_FIRST_HEADER.match(start) and _MAIL_HEADER.search(start))


def without_lead(content: bytes) -> bytes:
    return content.removeprefix(_BOM).lstrip()
