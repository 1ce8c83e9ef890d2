"""Code as coloured HTML. A lexer's patterns can take minutes on odd text, so they run in a process of their own."""

from functools import partial
from pathlib import PurePosixPath

from django.utils.html import escape

from missions.workspace.apart import GaveUp, Helpers

MAX_SECONDS = 3
# By the start of a token's type. The first that fits counts, and static/css/reading.css has the colours.
_CLASSES = {
    "Token.Comment": "hl-comment",
    "Token.Keyword": "hl-keyword",
    "Token.Operator.Word": "hl-keyword",
    "Token.Literal.String": "hl-string",
    "Token.Literal.Number": "hl-number",
    "Token.Name.Function": "hl-name",
    "Token.Name.Class": "hl-name",
    "Token.Name.Tag": "hl-name",
    "Token.Name.Decorator": "hl-name",
    "Token.Name.Attribute": "hl-number",
    "Token.Generic.Heading": "hl-name",
    "Token.Generic.Subheading": "hl-name",
    "Token.Generic.Inserted": "hl-string",
    "Token.Generic.Deleted": "hl-deleted",
}

_lexers = Helpers()


def of_blocks(blocks: list[tuple[str, str]], by_file_name: bool = False) -> list[str]:
    """Each is a language's name with its code. What takes too long stays plain."""
    try:
        return _lexers.run(partial(_coloured, blocks, by_file_name), MAX_SECONDS, lambda: False)
    except GaveUp:
        return [escape(code) for _, code in blocks]


def of_file(path: str, code: str) -> str:
    return of_blocks([(PurePosixPath(path).name, code)], by_file_name=True)[0]


def _coloured(blocks: list[tuple[str, str]], by_file_name: bool) -> list[str]:
    from pygments import lexers
    from pygments.util import ClassNotFound

    find, done = lexers.get_lexer_for_filename if by_file_name else lexers.get_lexer_by_name, []
    for name, code in blocks:
        try:
            tokens = [(str(kind), text) for kind, text in find(name, stripnl=False, ensurenl=False).get_tokens(code)]
        except ClassNotFound:
            tokens = []
        # Some lexers drop or rewrite text, and the page must show what the file holds.
        is_whole = "".join(text for _, text in tokens) == code.replace("\r\n", "\n")
        done.append("".join(_span(*token) for token in tokens) if is_whole else str(escape(code)))
    return done


def _span(kind: str, text: str) -> str:
    look = next((look for start, look in _CLASSES.items() if kind.startswith(start)), "")
    return f'<span class="{look}">{escape(text)}</span>' if look else escape(text)
