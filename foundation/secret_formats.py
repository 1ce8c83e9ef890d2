"""What well-known keys, card numbers and national ids look like.

The patterns are for RE2, which runs in linear time and so has no look-around. Group 1 is the part to mask.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Format:
    what: str
    pattern: str
    confirm: Callable[[str], bool] = bool


_ALNUM = "[A-Za-z0-9]"
_URL_SAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
# A key may also follow an escape, as in "\nsk-..." within JSON or "%20sk-..." within a URL.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})"
_LINE_BREAK = r"(?:\s|\\[nr])"
_PEM_LABEL = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

_WORD = re.compile(r"(?:[A-Z]?[a-z]{0,18}|[A-Z]{1,18})[0-9]{0,8}")
_KEY_MATERIAL = re.compile(_BASE64 + "{40}")
# Variables, templates, examples and well-known defaults, and a port followed by something that holds an e-mail address.
_NOT_A_PASSWORD = re.compile(
    r"\$(?:env:)?[A-Za-z_]+|[$#]?[{(\[].*|%s|%\(.*|%\w+%|\*+|\.+|\d+[?#,;|)].*"
    r"|(?i:x+|pass(?:word|wd)?|pwd|postgres|mysql|root|guest|admin|user|test|secret|example|changeme)"
)


def _is_not_words(key: str) -> bool:
    return not all(_WORD.fullmatch(part) for part in re.split("[-_]", key))


def _key(what: str, pattern: str, confirm: Callable[[str], bool] = bool) -> Format:
    return Format(what, f"{_WORD_START}({pattern})", confirm)


# Where two formats match the same text, the earlier one names it.
KEYS = (
    _key("an Anthropic key", f"sk-ant-{_URL_SAFE}{{20,}}", _is_not_words),
    _key("an OpenRouter key", f"sk-or-v1-{_ALNUM}{{32,}}"),
    _key("an OpenAI key", f"sk-{_URL_SAFE}{{20,}}", _is_not_words),
    _key("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    Format("an AWS secret key", rf"(?i:secret_?access_?key)[\\\"' ]{{0,8}}[:=][\\\"' ]{{0,8}}({_BASE64}{{40,}})"),
    _key("a GitHub token", rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{40,}}", _is_not_words),
    _key("a GitLab token", rf"gl(?:pat|dt|rt|ptt|cbt)-{_URL_SAFE}{{20,}}(?:\.\w\w\.\w{{9,}})?", _is_not_words),
    _key("a Slack token", "(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{16,}"),
    Format("a Slack webhook", rf"hooks\.slack\.com/services/(T[A-Z0-9]+/B[A-Z0-9]+/{_ALNUM}{{20,}})"),
    Format("a Discord webhook", rf"discord(?:app)?\.com/api/webhooks/[0-9]+/({_URL_SAFE}{{40,}})"),
    _key("a Google key", rf"AIza{_URL_SAFE}{{35,}}|(?:GOCSPX-|ya29\.){_URL_SAFE}{{24,}}"),
    _key("a Stripe key", f"[sr]k_(?:live|test)_{_ALNUM}{{20,}}"),
    _key("a Hugging Face token", f"hf_{_ALNUM}{{30,}}"),
    _key("a Groq key", f"gsk_{_ALNUM}{{40,}}"),
    _key("an xAI key", f"xai-{_ALNUM}{{40,}}"),
    _key("an npm token", f"npm_{_ALNUM}{{36,}}"),
    _key("a PyPI token", f"pypi-AgE{_URL_SAFE}{{50,}}"),
    _key("a SendGrid key", rf"SG\.{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43,}}"),
    _key("a webhook secret", f"whsec_{_BASE64}{{24,}}"),
    _key("an Autonomy API token", f"aut_{_URL_SAFE}{{43,}}", _is_not_words),
    _key("a JSON web token", rf"eyJ{_URL_SAFE}{{10,}}\.eyJ{_URL_SAFE}{{10,}}\.{_URL_SAFE}{{20,}}"),
    Format(
        "a private key",
        f"(-----BEGIN {_PEM_LABEL}(?:-?[^-])*-----END {_PEM_LABEL})",
        lambda block: bool(_KEY_MATERIAL.search(block)),
    ),
    # The same, cut off before its last line.
    Format(
        "a private key",
        f"(-----BEGIN {_PEM_LABEL}(?:{_LINE_BREAK}*{_BASE64}{{32,}})+(?:{_LINE_BREAK}+{_BASE64}+$)?)",
    ),
    Format(
        "a password in a URL",
        r"://[^\s/:\"'<>\[]*:([^\s/\"'`<>\\]+)@",
        lambda password: not _NOT_A_PASSWORD.fullmatch(password),
    ),
)

_ISSUERS = re.compile(
    r"4\d{15}(?:\d{3})?"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}"  # Diners Club
    r"|(?:6011|64[4-9]\d|6[25]\d\d|352[89]|35[3-8]\d)\d{12}(?:\d{3})?"  # Discover, UnionPay, JCB
)


def _valid_by(module: str) -> Callable[[str], bool]:
    return lambda number: bool(import_module(f"stdnum.{module}").is_valid(number))


def _is_card(number: str) -> bool:
    digits = re.sub(r"\D", "", number)
    return bool(_ISSUERS.fullmatch(digits)) and _valid_by("luhn")(digits)


# Numbers have a bounded length and no group: each is masked whole, where it stands alone.
_GAP = r"(?:[ -]|\xc2\xa0|\xe2\x80\xaf)"  # also the no-break spaces, as UTF-8
CARDS = tuple(
    Format("a card number", pattern, _is_card)
    for pattern in (
        r"[2-6]\d{13,18}",
        rf"[2-6]\d{{3}}(?:{_GAP}\d{{4}}){{3}}",
        rf"[2-6]\d{{3}}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}",
        rf"3\d{{3}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}",
    )
)

NATIONAL_IDS = (
    Format("a US social security number", r"\d{3}-\d\d-\d{4}", _valid_by("us.ssn")),
    Format(
        "a UK national insurance number",
        r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]",
        lambda number: number[:2] not in {"BG", "GB", "KN", "NK", "NT", "TN", "ZZ"},
    ),
    Format("a Spanish DNI", r"\d{8}-?[A-Z]", _valid_by("es.dni")),
    Format("a Spanish NIE", r"[XYZ]-?\d{7}-?[A-Z]", _valid_by("es.nie")),
    Format("a Brazilian CPF", r"\d{3}\.\d{3}\.\d{3}-\d\d", _valid_by("br.cpf")),
    Format("an Italian tax code", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", _valid_by("it.codicefiscale")),
    Format(
        "a French social security number",
        r"[12] ?\d\d ?(?:0[1-9]|1[0-2]) ?(?:\d\d|2[AB]) ?\d{3} ?\d{3} ?\d\d",
        _valid_by("fr.nir"),
    ),
    Format("a Chinese resident id", r"[1-8]\d{5}(?:19|20)\d{9}[\dX]", _valid_by("cn.ric")),
)
