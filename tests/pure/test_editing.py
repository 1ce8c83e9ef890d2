import random
import unicodedata

import pytest

from foundation.guardrails import Policy, mask
from missions.tools.editing import Shown
from missions.tools.plain_text import Unreadable, decode

TABLE = "name;city;total\nJürgen Müller;Köln;1.234,50\nKäthe Groß;Düsseldorf;17,00\n"
RUSSIAN = "Отчёт за январь готов.\nПродажи выросли, а расходы остались прежними.\n"
JAPANESE = "一月の報告書ができました。\n売上は増えましたが、費用は変わりません。\n"
JAPANESE += "来週の会議で、新しい計画について話し合います。\n"
ONE, OTHER = "first-secret-é1", "second-secret-22"
POLICY = Policy((ONE, OTHER))
MARKER = "[masked: a stored secret]"


def edited(content, old, new, encoding="", everywhere=False):
    file = decode(content, encoding)
    return file.encode(Shown(file.text, POLICY).edited(old, new, everywhere=everywhere)[0])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "mark", "encoding"),
    [
        *[(TABLE, "\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")],
        *[(TABLE, "", encoding) for encoding in ("utf-8", "cp1252")],
        (RUSSIAN, "", "cp1251"),
        (JAPANESE, "", "cp932"),
    ],
)
def test_text_is_read_and_edited_in_the_form_it_was_saved(text, mark, encoding, line_end):
    def as_saved(text):
        return (mark + text.replace("\n", line_end)).encode(encoding)

    first = text.splitlines(keepends=True)[0]
    changed = text.replace(first, f"one\ntwo {text[-9:-2]}\n")
    file = decode(as_saved(text))
    assert (file.text, file.is_guess) == (text, not encoding.startswith("utf"))
    assert edited(as_saved(text), first, f"one\r\ntwo {text[-9:-2]}\n") == file.encode(changed) == as_saved(changed)


@pytest.mark.parametrize("line", ["Muñoz,Málaga", "Total: 45 €", "café,3.50", "São Paulo,João", "© 2024", "Zoë,Brontë"])
def test_a_short_western_file_from_windows_keeps_its_letters(line):
    assert decode(f"{line}\r\n".encode("cp1252")).text == f"{line}\n"


@pytest.mark.parametrize(
    ("content", "encoding", "word"),
    [
        ("item,price\nTea,£4.50\nCafé,£2\n".encode("cp1252"), "cp1252", "£4.50"),
        (b"Gr\xc3\xbc\xc3\x9fe \xa3", "utf-8", "Grüße"),
    ],
)
def test_a_wrong_guess_shows_the_right_reading_and_the_encoding_can_be_given(content, encoding, word):
    doubt = decode(content).doubt()
    assert f"In {encoding}, " in doubt and f"would be “{word}”" in doubt
    assert edited(content, word, "ü", encoding) == content.replace(word.encode(encoding), "ü".encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32"])
def test_a_form_that_no_editor_saves_is_refused_and_not_misread(encoding):
    with pytest.raises(Unreadable, match="save it as UTF-8"):
        decode(TABLE.encode(encoding))


@pytest.mark.parametrize("name", ["klingon", "rot13", "a\0"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(Unreadable, match="no encoding named"):
        decode(b"text", name)


def test_a_change_leaves_every_other_byte_alone_whatever_was_hidden():
    dice = random.Random(3)
    pieces = [
        *(each.encode() for each in ("a", "é", "😀", "\n", "\r\n", "\r", "\0", f"={ONE} ", f"={OTHER} ")),
        b"\xff",
    ]
    for _ in range(300):
        before, after = (b"".join(dice.choices(pieces, k=12)) for _ in range(2))
        file = decode(before + b"OLD" + after, "utf-8")
        shown = Shown(file.text, POLICY)
        assert ONE not in shown.text and "\0" not in shown.text
        assert edited(file.content, "OLD", "new", "utf-8") == before + b"new" + after
        assert file.encode(shown.rewritten(shown.text)) == file.content


def test_lines_between_two_changes_keep_their_ends():
    assert decode(b"a\r\nb\nc\r\nd\r\n").encode("A\nb\nc\nD\nE\n") == b"A\r\nb\nc\r\nD\r\nE\r\n"


def test_a_secret_stays_with_its_name_and_goes_only_by_an_edit_that_names_it():
    shown = Shown(f"A={ONE}\nB={OTHER}\n", POLICY)
    assert shown.rewritten(f"B={MARKER}\nC=1\nA={MARKER}\n") == f"B={OTHER}\nC=1\nA={ONE}\n"
    assert shown.edited(f"A={MARKER}\n", "", everywhere=False)[0] == f"B={OTHER}\n"
    for attempt, cause in [
        (lambda: shown.rewritten(f"A={MARKER}\nB=changeme\n"), "lose the secret on line 2"),
        (lambda: shown.rewritten(f"A={MARKER}\nC={MARKER}\n"), "only stay where it was read"),
        (lambda: shown.edited("A=[masked", "", everywhere=False), "all of that marker"),
        (lambda: shown.edited("A=first-s", "", everywhere=False), "not found"),  # no guessing it letter by letter
    ]:
        with pytest.raises(Unreadable, match=cause) as refusal:
            attempt()
        assert mask(str(refusal.value), POLICY)[1] == []


def test_what_looks_the_same_matches():
    saved = unicodedata.normalize("NFD", "Ge\u00adbühr:\u00a05 €; Gebühr: 5 €;")
    assert edited(saved.encode(), "Gebühr: 5 €", "frei", everywhere=True) == b"frei; frei;"


@pytest.mark.parametrize(
    ("content", "old", "cause"),
    [
        (b"one two", "three", "not found. Read the file"),
        (b"def f():\n\treturn total\n", "def f():\n    return total", r"line 2.\nThe file: «\\treturn total»"),
        ("It’s done".encode(), "It's done", r"«It\\u2019s done»"),
        (b"a\na\nb a", "a", r"found 3 times \(line 1, 2, 3\)"),
        (b"aaa", "aa", "found 2 times"),
        (RUSSIAN.encode("cp1251"), "январь", "cp1251, which can't hold '✓'"),
    ],
)
def test_an_edit_that_can_not_be_made_names_the_cause(content, old, cause):
    with pytest.raises(Unreadable, match=cause):
        edited(content, old, "✓")
