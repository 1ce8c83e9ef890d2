"""Mask secrets in text and data, and find blocking phrases."""

import base64
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal
from urllib.parse import quote, quote_plus, unquote

import re2  # type: ignore[import-untyped]

from foundation.secret_formats import CARDS, KEYS, NATIONAL_IDS, Format

Kind = Literal["secret", "key", "card", "national_id", "phrase"]

SHORTEST_SECRET = 8
# What people type for a local server that wants no key. Masking these would mangle ordinary text.
_PLACEHOLDERS = re.compile(
    r"(?:sk-)?(?:no[t-]?-?(?:key-)?(?:needed|required|used)|lm-?studio|placeholder|anything|whatever|password"
    r"|changeme|(?:dummy|your|no)-(?:api-)?key)"
)
_STORED_SECRET = "a stored secret"
MARKER = re.compile(
    r"(\[masked: (?:{})\])".format(
        "|".join(re.escape(what) for what in {_STORED_SECRET, *(f.what for f in KEYS + CARDS + NATIONAL_IDS)})
    )
)


@dataclass(frozen=True)
class Policy:
    secrets: tuple[str, ...] = field(default=(), repr=False)
    blocked_phrases: tuple[str, ...] = ()
    mask_cards: bool = False
    mask_national_ids: bool = False
    mask_key_formats: bool = True


@dataclass(frozen=True)
class Hit:
    kind: Kind
    what: str

    @property
    def marker(self) -> str:
        return f"[masked: {self.what}]"


def mask(text: str, policy: Policy) -> tuple[str, list[Hit]]:
    """The text with a marker in place of each secret, and each sort of thing that matched, once."""
    hits: dict[Hit, None] = {}
    return _scanner(policy).mask(text, hits), list(hits)


def mask_data(value: Any, policy: Policy) -> tuple[Any, list[Hit]]:
    """`mask` for a copy of JSON-like data of any depth, keys included."""
    scanner = _scanner(policy)
    hits: dict[Hit, None] = {}
    unfilled: list[tuple[Any, Any]] = []

    def masked(item: Any) -> Any:
        if isinstance(item, str):
            return scanner.mask(item, hits)
        if isinstance(item, dict | list | tuple):
            unfilled.append((item, {} if isinstance(item, dict) else []))
            return unfilled[-1][1]
        if isinstance(item, int) and item.bit_length() < 128:  # a card number may come as a JSON number
            text = scanner.mask(str(item), hits)
            return text if has_marker(text) else item
        return item

    result = masked(value)
    while unfilled:
        source, copy = unfilled.pop()
        if isinstance(copy, list):
            copy.extend(map(masked, source))
            continue
        for place, (key, item) in enumerate(source.items(), 1):
            name = masked(key)
            while name in copy:  # two secrets as keys get the same marker, and neither value may be lost
                name = f"{name} ({place})"
            copy[name] = masked(item)
    return result, list(hits)


def secrets_in(text: str, policy: Policy) -> Iterator[tuple[int, int, str]]:
    """Where each secret starts and ends, and its marker."""
    data, done, position = text.encode("utf-8", "surrogatepass"), 0, 0
    for start, end, hit in _scanner(policy).spans(data):
        first = position + len(data[done:start].decode("utf-8", "surrogatepass"))
        done, position = end, first + len(data[start:end].decode("utf-8", "surrogatepass"))
        yield first, position, hit.marker


def has_marker(text: str) -> bool:
    """Whether the text holds a marker that `mask` writes."""
    return MARKER.search(text) is not None


def _options() -> re2.Options:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # match bytes, so that broken Unicode can't hide a key
    options.log_errors = False  # a logged pattern would show the secrets in it
    options.max_mem = 64 << 20
    return options


@dataclass(frozen=True)
class _Rule:
    hit: Hit
    format: Format = field(repr=False)

    @cached_property
    def _finder(self) -> Any:
        pattern = self.format.pattern.encode()
        if self.hit.kind in ("secret", "key"):
            return re2.compile(pattern, _options())
        # Not within a word, a decimal or a longer code. A look-ahead, so that a refused candidate hides no other.
        return re.compile(rb"(?:(?<!\w)(?<!\d[.-])|(?<=\\[nrt]))(?=(%b)(?!\w|[.-]\d))" % pattern)

    def spans(self, data: bytes) -> Iterator[tuple[int, int, Hit]]:
        for match in self._finder.finditer(data):
            start, end = match.span(1)
            if self.format.confirm(data[start:end].decode("latin-1")):
                yield start, end, self.hit


class _Scanner:
    """One pass over the text tells which rules could match, whatever their number. On clean text that is all."""

    def __init__(self, rules: list[_Rule]) -> None:
        self._rules = rules
        self._candidates = re2.Set.SearchSet(_options())
        for rule in rules:
            self._candidates.Add(rule.format.pattern.encode())
        self._candidates.Compile()

    def spans(self, data: bytes) -> list[tuple[int, int, Hit]]:
        """In order. Those that overlap become one."""
        found = [
            span for index in sorted(self._candidates.Match(data) or ()) for span in self._rules[index].spans(data)
        ]
        joined: list[tuple[int, int, Hit]] = []
        for start, end, hit in sorted(found, key=lambda span: (span[0], -span[1])):
            if joined and start < joined[-1][1]:
                start, earlier_end, hit = joined.pop()
                end = max(end, earlier_end)
            joined.append((start, end, hit))
        return joined

    def mask(self, text: str, hits: dict[Hit, None]) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        if "[masked: " in text and len(parts := MARKER.split(text)) > 1:
            parts[::2] = [self.mask(part, hits) for part in parts[::2]]
            return "".join(parts)
        data = text.encode("utf-8", "surrogatepass")
        if not (spans := self.spans(data)):
            return text
        pieces, done = [], 0
        for start, end, hit in spans:
            pieces += [data[done:start], hit.marker.encode()]
            done, hits[hit] = end, None
        # Once more, as taking one secret out can lay bare the start of another.
        return self.mask(b"".join([*pieces, data[done:]]).decode("utf-8", "surrogatepass"), hits)


@lru_cache(maxsize=256)
def _scanner(policy: Policy) -> _Scanner:
    secrets = tuple(
        Format(_STORED_SECRET, _any_form_of(secret))
        for secret in dict.fromkeys(part for whole in policy.secrets for part in _with_its_tokens(whole.strip()))
        if len(secret) >= SHORTEST_SECRET and not _PLACEHOLDERS.fullmatch(secret.lower().replace("_", "-"))
    )
    formats: dict[Kind, tuple[Format, ...]] = {
        "secret": secrets,
        "key": KEYS if policy.mask_key_formats else (),
        "card": CARDS if policy.mask_cards else (),
        "national_id": NATIONAL_IDS if policy.mask_national_ids else (),
    }
    return _Scanner([_Rule(Hit(kind, each.what), each) for kind, group in formats.items() for each in group])


def _with_its_tokens(secret: str) -> list[str]:
    """An address that is kept as a secret holds a password or token, which may turn up alone. Plain words are left."""
    if "/" not in secret:
        return [secret]
    parts = [*map(unquote, re.findall(r"://[^/:]*:([^/]+)@", secret)), *re.findall(r"[\w-]{20,}", secret)]
    return [secret, *(part for part in parts if not re.fullmatch(r"[a-z_-]+", part))]


def _any_form_of(secret: str) -> str:
    raw = secret.encode("utf-8", "surrogatepass")
    in_url = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    in_json = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    texts = in_url | {re.sub("%..", lambda escape: escape[0].lower(), text) for text in in_url}
    texts |= in_json | {text.replace("/", r"\/") for text in in_json}
    forms = {raw, *(text.encode("utf-8", "surrogatepass") for text in texts)}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms.add(encode(raw))
        # Within longer base64, as in Basic authentication, the secret starts at one of three offsets.
        for offset, shared in enumerate((0, 2, 3)):
            forms.add(encode(bytes(offset) + raw)[shared : (offset + len(raw)) * 8 // 6])
    longest_first = sorted(forms, key=len, reverse=True)
    return "({})".format("|".join("".join(f"\\x{byte:02x}" for byte in form) for form in longest_first))


_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef]"
)
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese, and Korean, whose particles join the word before them.
_UNSPACED_SCRIPT = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)


def blocked(text: str, policy: Policy) -> Hit | None:
    """The first of the policy's phrases that the text holds, as whole words."""
    if not policy.blocked_phrases:
        return None
    folded = _fold(text)
    for phrase, pattern in _phrase_patterns(policy.blocked_phrases):
        position = 0
        while match := pattern.search(folded, position):
            if not _inside_word(folded, match.start()) and not _inside_word(folded, match.end()):
                return Hit("phrase", f"the blocked phrase “{phrase}”")
            position = match.start() + 1
    return None


def blocked_data(value: Any, policy: Policy) -> Hit | None:
    """Like `blocked`, through the texts of JSON-like data."""
    if isinstance(value, str):
        return blocked(value, policy)
    parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (blocked_data(part, policy) for part in parts)), None) if policy.blocked_phrases else None


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _INVISIBLE.sub("", text)).casefold()
        text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("i\u0307", "i")
    return " ".join(text.lower().split())


@lru_cache(maxsize=256)
def _phrase_patterns(phrases: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    patterns = []
    for phrase in phrases:
        pattern = " ?".join(map(re.escape, _UNSPACED_SCRIPT.sub(r" \g<0> ", _fold(phrase)).split()))
        if pattern:
            patterns.append((phrase.strip(), re.compile(pattern)))
    return patterns


def _inside_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and all(
        unicodedata.category(character)[0] in "LMN" and not _UNSPACED_SCRIPT.match(character)
        for character in text[position - 1 : position + 1]
    )
