"""The main text of a web page: all of it but what the page itself marks, or plainly uses, as its surroundings.

Extractors that look for an article keep its prose, and drop the price, the table and the opening hours beside it.
"""

import re
from itertools import groupby

from missions.tools.markup import Element, Line

_SHORTEST_MAIN = 400  # characters outside links; less is an index, a form or a notice, and is given whole
_SHORTEST_MENU = 5  # lines
_SHORTEST_PROSE = 150

_PRICE = re.compile(r"[$€£¥₹]\s?\d|\d\s?(?:[$€£¥₹円]|USD|EUR|GBP|CHF)")
_SURROUNDINGS = """//nav | //*[@role='navigation' or @role='contentinfo' or @role='search' or @role='menubar']
    | //*[self::footer or @id='footer'][not(ancestor::main or ancestor::article or ancestor::section
        or ancestor::form or ancestor::blockquote or ancestor::aside)]"""
_MAIN = "//main | //*[@role='main']"


def main_lines(tree: Element, lines: list[Line]) -> list[Line]:
    """In the page's order. Nothing with a price in it is left out."""
    in_main = _within(tree.xpath(_MAIN))
    # A tag that was never closed holds the rest of the page.
    holders = {each for heart in tree.xpath(f"{_MAIN} | //article | //h1") for each in heart.iterancestors()}
    around = _within([each for each in tree.xpath(_SURROUNDINGS) if each not in holders]) - in_main
    kept = [line for line in lines if line.element not in around or _PRICE.search(line.text)]
    # Lists of links are menus if they are outside the main part, or else come before the text starts.
    start = next((at for at, line in enumerate(kept) if _starts_text(line)), 0)
    outside = {line for line in kept if line.element not in in_main} if in_main else set(kept[:start])
    runs = [(is_menu, list(run)) for is_menu, run in groupby(kept, lambda line: line in outside and _is_link(line))]
    kept = [line for is_menu, run in runs if not is_menu or len(run) < _SHORTEST_MENU for line in run]
    return kept if sum(line.own_length for line in kept) >= _SHORTEST_MAIN else lines


def _within(roots: list[Element]) -> set[Element]:
    found: set[Element] = set()
    for root in roots:
        if root not in found:
            found.update(root.iter())
    return found


def _starts_text(line: Line) -> bool:
    return line.own_length >= _SHORTEST_PROSE or (line.element.tag == "h1" and line.own_length > 0)


def _is_link(line: Line) -> bool:
    return not line.own_length and not _PRICE.search(line.text)
