"""What a file's name says about how a browser can show it."""

from pathlib import PurePosixPath

MARKDOWN, HTML, TABLES = (".md", ".markdown"), (".html", ".htm"), (".csv", ".tsv")
SVG = "image/svg+xml"
_IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": SVG,
}


def image_type(path: str) -> str:
    """Nothing for a file that is not shown as an image."""
    return _IMAGES.get(PurePosixPath(path).suffix.lower(), "")
