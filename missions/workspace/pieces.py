"""Cuts a large content into pieces, so that a version stores only those that the one before it lacks."""

from collections.abc import Iterable, Iterator

PIECE_BYTES = 64 * 1024
# A shorter piece is cut anew with what follows it, or each small append would add one to every later version.
_SHORTEST_REUSED = PIECE_BYTES // 8
# How far a piece is looked for, from where the last one that was found puts it.
_REACH_BYTES = 4 * PIECE_BYTES


def cut(content: bytes, earlier: Iterable[bytes]) -> Iterator[bytes]:
    """Pieces that join to `content`: the earlier ones where it still has them in order, and new ones between."""
    done = expected = 0
    for piece in earlier:
        found = _find(content, piece, done, expected) if len(piece) >= _SHORTEST_REUSED else -1
        if found < 0:
            expected += len(piece)
            continue
        yield from _even(content, done, found)
        yield piece
        done = expected = found + len(piece)
    yield from _even(content, done, len(content))


def _find(content: bytes, piece: bytes, done: int, expected: int) -> int:
    if content.startswith(piece, expected):
        return expected
    return content.find(piece, max(done, expected - _REACH_BYTES), expected + len(piece) + _REACH_BYTES)


def _even(content: bytes, start: int, end: int) -> Iterator[bytes]:
    return (content[at : min(at + PIECE_BYTES, end)] for at in range(start, end, PIECE_BYTES))
