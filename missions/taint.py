"""Taint: the outside sources that something has read. It is a set, kept as one text that reads as a list."""

SEPARATOR = "; "
MOST_NAMED = 5  # the gate only has to tell one source from several


def joined(*taints: str) -> str:
    sources = dict.fromkeys(source for taint in taints for source in taint.split(SEPARATOR) if source)
    return SEPARATOR.join(list(sources)[:MOST_NAMED])
