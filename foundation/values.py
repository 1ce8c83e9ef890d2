"""Input schemas, and field types that take values as people type them."""

import re
import unicodedata
import zoneinfo
from collections import Counter
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from foundation.db import storable
from foundation.errors import Invalid
from foundation.money import MAX_USD

MAX_NESTING = 32
MAX_FIELDS = 200
LONGEST_NUMBER = 100
_PLAINER = {
    "extra_forbidden": "There is no such field.",
    "string_pattern_mismatch": "Use the letters a to z, digits, - and _, and start with a letter or a digit.",
    "int_parsing": "Give a whole number, in digits alone.",
    "float_parsing": "Give a valid number, such as 1.5.",
    "decimal_parsing": "Give an amount in US dollars, such as 2.50.",
    "date_from_datetime_parsing": "Give a date that exists, with the year first, such as 2027-01-31.",
}
_REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
_LENGTH = re.compile(r"(\d*\.?\d+)([smhd]|(?:sec|second|min|minute|hr|hour|day)s?)")
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Input(BaseModel):
    """What a form, an API body or a command gives to a service. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_enough(cls, given: Any) -> Any:
        """Each unknown field would get an error of its own, which is far larger than it."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            raise ValueError(f"It has more than {MAX_FIELDS} fields.")
        return given

    @model_validator(mode="before")
    @classmethod
    def _trim_switches(cls, given: Any) -> Any:
        """Pydantic takes yes, ON and true, but not with a space beside them."""
        if not isinstance(given, dict):
            return given
        return given | {name: given[name].strip() for name in _switches(cls) if isinstance(given.get(name), str)}


@cache
def _switches(schema: type[BaseModel]) -> list[str]:
    return [name for name, field in schema.model_fields.items() if field.annotation in (bool, bool | None)]


SchemaT = TypeVar("SchemaT", bound=BaseModel)


def problems(errors: list[Any]) -> dict[str, str]:
    """Pydantic's errors as a sentence for each field."""
    return {
        ".".join(map(str, error["loc"])): _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        for error in errors
    }


def explain(found: Mapping[str, str]) -> str:
    return " ".join(f"{field}: {message.rstrip('.')}." if field else message for field, message in found.items())


class WrongFields(Invalid):
    """A script is told each field's name. A page shows each message at its field, without the name."""

    def __init__(self, found: Mapping[str, str]) -> None:
        super().__init__(explain(found), field=next(iter(found)))
        self.found = dict(found)


def in_words(name: str) -> str:
    """A field's name, as a label."""
    words = re.sub(r"_usd$", " in dollars", name).replace("_", " ")
    return words[:1].upper() + words[1:]


def parse(schema: type[SchemaT], values: object) -> SchemaT:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise WrongFields(problems(error.errors())) from None


def storable_json(value: Any, depth: int = 0) -> Any:
    """JSON from outside, made fit for either database. Raises ValueError if it is nested too deeply."""
    if depth > MAX_NESTING:
        raise ValueError(f"It is nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): storable_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable_json(item, depth + 1) for item in value]
    if isinstance(value, float) and value - value != 0:
        raise ValueError("It holds a number that is not finite.")
    return value


def plain_number(value: object) -> object:
    if not isinstance(value, str):
        return value
    if len(value) > LONGEST_NUMBER:
        raise ValueError("That is too long for a number.")
    text = unicodedata.normalize("NFKC", value)
    text = "".join(str(unicodedata.decimal(char, char)) for char in text if not char.isspace())
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text} could mean {text.replace(',', '')} or {text.replace(',', '.')}. Write one of those.")
    if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)|\d{1,3}(,\d{3}){2,}", text):
        return text.replace(",", "")
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", text):
        text = text.replace(".", "")
    return text.replace(",", ".")


def _amount(value: object) -> object:
    return plain_number(re.sub(r"(?i)us\$|[$＄]|usd|dollars?", "", value) if isinstance(value, str) else value)


def _length_in(unit: str) -> BeforeValidator:
    """A length of time, which may name a unit of its own: 90 min, 2h."""

    def read(value: object) -> object:
        text = plain_number(value)
        named = _LENGTH.fullmatch(str(text).lower())
        return float(Decimal(named[1]) * _SECONDS_IN[named[2][0]] / _SECONDS_IN[unit]) if named else text

    return BeforeValidator(read)


def _date(value: object) -> object:
    """Only where the order is certain: the year first, or 31.1.2027."""
    text = value.strip() if isinstance(value, str) else ""
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        return "{}-{:0>2}-{:0>2}".format(*match.groups())
    if match := re.fullmatch(r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})", text):
        return "{2}-{1:0>2}-{0:0>2}".format(*match.groups())
    return text or value


def expanded(path: Path) -> Path:
    """A path that no shell has seen may still start with ~."""
    try:
        return path.expanduser()
    except RuntimeError:
        raise Invalid(f"{path} names the home folder of a user who does not exist.") from None


def read_time(value: object) -> object:
    if value is None or isinstance(value, time):
        return value
    text = unicodedata.normalize("NFKC", str(value)).strip().lower()
    text = {"noon": "12", "midnight": "0"}.get(text, text)
    match = re.fullmatch(r"(\d\d?)(?:[:.h]?(\d\d)(?::00)?)? ?(?:([ap])\.?m\.?|h)?", text)
    if not match or int(match[1]) > (12 if match[3] else 24) or int(match[2] or 0) > 59:
        raise ValueError("Give a time of day, such as 22:00.")
    hour = int(match[1]) % 12 + 12 * (match[3] == "p") if match[3] else int(match[1]) % 24
    return time(hour, int(match[2] or 0))


def _choice(value: object) -> object:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


@cache
def _zones() -> dict[str, str]:
    """By name, and by city where only one zone has it."""
    names = zoneinfo.available_timezones()
    places = [name for name in names if name.startswith(_REGIONS)]
    counts = Counter(name.rpartition("/")[2] for name in places)
    cities = {city.lower(): name for name in places if counts[city := name.rpartition("/")[2]] == 1}
    return cities | {name.lower(): name for name in names}


def _zone(value: str) -> str:
    if name := _zones().get(value.lower().replace(" ", "_")):
        return name
    raise ValueError("That is not a time zone. Use a name such as Europe/Berlin.")


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\x00-\x20\x7f]", value):
        raise ValueError("Give an address that starts with http:// or https://.")
    if parts.username is not None:
        raise ValueError("Leave the user name and password out of the address.")
    if parts.port == 0:
        raise ValueError("The port must be between 1 and 65535.")
    return value


def _origin(value: str) -> str:
    """As a browser would send it: in lower case, in punycode, and without the default port."""
    url = HttpUrl(value)
    if url.path != "/" or url.query or url.fragment:
        raise ValueError("Give an address with no path, such as https://autonomy.example.com.")
    return str(url).rstrip("/")


def _smtp_url(value: str) -> str:
    parts = urlsplit(value)
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in ("smtp", "smtps") or not parts.hostname or has_more or parts.port == 0:
        raise ValueError("Give smtp://USER:PASSWORD@HOST:PORT or smtps://…, with the password percent-encoded.")
    return value


def _key(value: str) -> str:
    if not re.fullmatch(r"[\x20-\x7e]*", value):
        raise ValueError("It holds a character that no key has. Copy it again.")
    return value


Typed = BeforeValidator(plain_number)
# For a large count, in which a comma or a dot can only part the thousands.
Grouped = BeforeValidator(
    lambda value: re.sub(r"(?<=\d)[,.](?=\d{3}\b)", "", value) if isinstance(value, str) else value
)
InSeconds, InHours, InDays = map(_length_in, "shd")
Date = Annotated[date, BeforeValidator(_date)]
Choice = BeforeValidator(_choice)
Storable = AfterValidator(storable)
Usd = Annotated[
    Decimal,
    Field(ge=0, le=MAX_USD, decimal_places=12),
    BeforeValidator(_amount),
    PlainSerializer(lambda usd: f"{usd:f}", when_used="json"),
]
JsonObject = Annotated[dict[str, Any], AfterValidator(storable_json)]
TimeZone = Annotated[str, AfterValidator(_zone)]
Url = Annotated[str, Field(max_length=2000), AfterValidator(_url)]
Origin = Annotated[Url, AfterValidator(_origin)]
SmtpUrl = Annotated[str, AfterValidator(_smtp_url)]
Key = Annotated[str, Field(max_length=4000), AfterValidator(_key)]


def _as_name(value: object) -> object:
    return re.sub(r"\s+", "-", unicodedata.normalize("NFC", value).strip().lower()) if isinstance(value, str) else value


def _of_letters(name: str) -> str:
    if not (name[:1].isalnum() and all(unicodedata.category(char)[0] in "LMN" or char in "-_" for char in name)):
        raise ValueError("Use letters, digits, - and _, and start with a letter or a digit.")
    return name


# In any script. A `Slug` is for a name that a folder or a tool gets too.
Name = Annotated[str, Field(max_length=50), BeforeValidator(_as_name), AfterValidator(_of_letters)]
Slug = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=50), BeforeValidator(_as_name)]


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"
