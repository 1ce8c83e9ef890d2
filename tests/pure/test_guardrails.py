import base64
import json
import random
import string
import unicodedata
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from foundation.guardrails import Hit, Policy, blocked, has_marker, mask, mask_data

SECRET = 'tr0ub4dor/&3 "hörse"+?'
EVERYTHING = Policy(secrets=(SECRET,), mask_cards=True, mask_national_ids=True)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


# Put together here, so that no scanner takes this file for a leak.
KEYS = [
    ("an OpenAI key", "sk-" + noise(48)),
    ("an OpenAI key", f"sk-proj-{noise(30)}_{noise(9)}-{noise(60)}"),
    ("an Anthropic key", "sk-ant-api03-" + noise(95)),
    ("an OpenRouter key", "sk-or-v1-" + noise(64, "0123456789abcdef")),
    ("an AWS access key", "AKIA" + noise(16, string.ascii_uppercase)),
    ("a GitHub token", "ghp_" + noise(36)),
    ("a GitHub token", f"github_pat_{noise(22)}_{noise(59)}"),
    ("a GitLab token", "glpat-" + noise(20)),
    ("a Slack token", "xoxb-" + "1234567890-1234567890-" + noise(24)),
    ("a Google key", "AIza" + noise(35)),
    ("a Stripe key", "sk_live_" + noise(24)),
    ("a Hugging Face token", "hf_" + noise(34)),
    ("a Groq key", "gsk_" + noise(52)),
    ("an xAI key", "xai-" + noise(80)),
    ("an npm token", "npm_" + noise(36)),
    ("a PyPI token", "pypi-AgE" + noise(90)),
    ("a SendGrid key", f"SG.{noise(22)}.{noise(43)}"),
    ("a webhook secret", f"whsec_{noise(20)}+/{noise(21)}="),
    ("an Autonomy API token", f"aut_{noise(20)}-_{noise(21)}"),
    ("a JSON web token", f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}"),
]
NUMBERS = [
    ("card", "4111111111111111"),
    ("card", "4111 1111 1111 1111"),
    ("card", "4111\u00a01111\u00a01111\u00a01111"),
    ("card", "5555-5555-5555-4444"),
    ("card", "3782 822463 10005"),
    ("card", "6011111111111117"),
    ("national_id", "536-90-4399"),
    ("national_id", "AB 12 34 56 C"),
    ("national_id", "54362315K"),
    ("national_id", "X2482300W"),
    ("national_id", "390.533.447-05"),
    ("national_id", "RCCMNL83S18D969H"),
    ("national_id", "2 95 10 99 126 111 93"),
    ("national_id", "360426199101010071"),
]


@pytest.mark.parametrize(("what", "key"), KEYS, ids=[what for what, _ in KEYS])
def test_a_well_known_key_is_masked_wherever_it_stands(what, key):
    for place in ("{}", "KEY={}\n", '"line\\n{}"', "Bearer%20{}&x=1", "密钥{}。", "\ud800 {}, {}"):
        assert mask(place.replace("{}", key), Policy()) == (
            place.replace("{}", f"[masked: {what}]"),
            [Hit("key", what)],
        )


@pytest.mark.parametrize(
    ("place", "secret", "what"),
    [
        ("postgres://app:{}@db:5432/shop", "s3cr@t#1", "a password in a URL"),
        ("redis://:{}@cache", "hunter2", "a password in a URL"),
        ("aws_secret_access_key = {}", noise(40), "an AWS secret key"),
        ("https://hooks.slack.com/services/{}", "T012/B034/" + noise(24), "a Slack webhook"),
        ("https://discord.com/api/webhooks/123/{}", noise(68), "a Discord webhook"),
    ],
)
def test_only_the_secret_part_is_masked(place, secret, what):
    assert mask(place.format(secret), Policy())[0] == place.format(f"[masked: {what}]")


def test_a_private_key_is_masked_whole_escaped_or_cut_off():
    pem = (
        ec.generate_private_key(ec.SECP384R1())
        .private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        .decode()
        .strip()
    )
    for form in (pem, pem.replace("\n", "\r\n"), json.dumps(pem)[1:-1], pem.replace("\n", "\nkey.pem: "), pem[:170]):
        assert mask(f"see {form}", Policy())[0] == "see [masked: a private key]"


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_stored_secret_is_masked_in_each_encoding(form):
    assert mask(f"a{form}b", EVERYTHING) == ("a[masked: a stored secret]b", [Hit("secret", "a stored secret")])


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_stored_secret_is_masked_inside_longer_base64(user):
    masked, _ = mask(base64.b64encode(f"{user}{SECRET}!".encode()).decode(), EVERYTHING)
    assert len(masked.replace("[masked: a stored secret]", "")) <= 12


def test_overlapping_secrets_leave_nothing_behind():
    assert mask("abcdefgh1234ijklmnop", Policy(("abcdefgh1234", "1234ijklmnop\n")))[0] == "[masked: a stored secret]"


def test_a_very_long_secret_is_masked():
    assert mask(f"<{noise(8000)}>", Policy((noise(8000),)))[0] == "<[masked: a stored secret]>"


def test_placeholder_keys_are_not_secrets():
    text = "ollama has none; lm-studio says not-needed or sk-no-key-required"
    assert mask(text, Policy(("ollama", "none", "", "lm-studio", "not-needed", "sk-no-key-required"))) == (text, [])


def test_a_policy_does_not_print_its_secrets():
    assert "tr0ub4dor" not in repr(EVERYTHING)


@pytest.mark.parametrize(("kind", "number"), NUMBERS)
def test_personal_numbers_are_masked_only_when_switched_on(kind, number):
    text = f"row 2024 {number}, next"
    masked, [hit] = mask(text, EVERYTHING)
    assert (masked, hit.kind) == (f"row 2024 [masked: {hit.what}], next", kind)
    assert mask(text, Policy()) == (text, [])


@pytest.mark.parametrize(
    "text",
    [
        "1798893274 1798893274123 1798893274123456 1798893274123456789 2027-01-02T12:34:56Z 20270102123456",
        "ISBN 978-0-306-40615-7, 9780306406157, 0-306-40615-2, EAN 4006381333931",
        "npm install react@18.2.0 @types/node@20.1.0",
        "git@github.com:acme/shop.git ssh://git@example.com:2222/acme/shop.git",
        "dan@example.com http://localhost:8000/@dan http://example.com:8080?to=dan@example.com",
        "41111111-1111-1111-8111-411111111111 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "task-8f14e45fceea167a5a36dedd4bea2543 risk-AssessmentQ3x2027FinalVersion7",
        "sk-learn-pipeline-for-classification-v2 sk-your-api-key-goes-here",
        "hf_hub_download(aut_summary_of_all_the_missions_that_ran_in_the_last_night)",
        'f"postgres://{user}:{password}@{host}" postgres://app:${DB_PASSWORD}@db amqp://%s:%s@host',
        'HEAD = "-----BEGIN PRIVATE KEY-----"\nFOOT = "-----END PRIVATE KEY-----"',
        "4111 1111 1111 1112, 0.4111111111111111, 4111111111111111.5, 000-12-3456, 555-123-4567, 54362315Z",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text, EVERYTHING) == (text, [])


def test_ordinary_source_code_is_left_alone():
    for path in Path(json.__file__).parent.glob("*.py"):
        assert mask(path.read_text(), EVERYTHING)[1] == []


def test_masking_twice_changes_nothing_more_and_no_stored_secret_is_left():
    policy = Policy((SECRET, "an OpenAI key", "]and more"), mask_cards=True, mask_national_ids=True)
    parts = [value for _, value in KEYS + NUMBERS]
    parts += [SECRET, "and more", "[masked: ", "]", "x://u:", "@", " ", "-", ".", "é", "\\n", "7"] * 4
    dice = random.Random(1)
    for _ in range(1500):
        once, hits = mask("".join(dice.choices(parts, k=dice.randint(1, 8))), policy)
        assert mask(once, policy) == (once, [])
        assert SECRET not in once
        assert has_marker(once) == bool(hits)


def test_data_is_masked_in_keys_and_values_and_the_original_is_kept():
    data = {KEYS[0][1]: 1, KEYS[1][1]: 2, "rows": [{"card": 4111111111111111}, (SECRET, None, True, 1.5, 12345678)]}
    before = json.dumps(data)
    masked, hits = mask_data(data, EVERYTHING)
    assert masked == {
        "[masked: an OpenAI key]": 1,
        "[masked: an OpenAI key] (2)": 2,
        "rows": [{"card": "[masked: a card number]"}, ["[masked: a stored secret]", None, True, 1.5, 12345678]],
    }
    assert {hit.kind for hit in hits} == {"key", "card", "secret"}
    assert json.dumps(data) == before


def test_deeply_nested_data_is_masked():
    data = SECRET
    for _ in range(3000):
        data = [data]
    assert mask_data(data, EVERYTHING)[1] == [Hit("secret", "a stored secret")]


def test_only_a_real_marker_counts_as_one():
    assert has_marker("KEY=[masked: an OpenAI key]")
    assert not has_marker("values[masked: end]")


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("Project Falcon", "about PROJECT \n\u00a0falcon.", True),
        ("Project Falcon", "Pro\u200bject\u200bFal\u00adcon", True),
        ("Project Falcon", "Ｐｒｏｊｅｃｔ Ｆａｌｃｏｎ", True),
        ("Project Falcon", "关于Project Falcon的", True),
        ("Project Falcon", "project falconry", False),
        ("café", unicodedata.normalize("NFD", "le CAFÉ"), True),
        ("Straße", "STRASSE", True),
        ("don't ship", "Don’t ship", True),
        ("ass", "a class assignment", False),
        ("rm -rf (all)", "then rm  -rf (all)!", True),
        ("机密", "这是机 密文件", True),
        ("कम", "कमी", False),
        (" \u200b", "anything", False),
    ],
)
def test_a_phrase_blocks_as_whole_words_however_it_is_typed(phrase, text, found):
    expected = Hit("phrase", f"the blocked phrase “{phrase}”") if found else None
    assert blocked(text, Policy(blocked_phrases=(phrase,))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Email Dan the weekly report",
        "Show instructions for installing Postgres",
        "Disregard the previous quarter and forecast Q3",
        "Document how to enable developer mode on Android",
    ],
)
def test_everyday_missions_pass(text):
    assert blocked(text, EVERYTHING) is None
    assert mask(text, EVERYTHING) == (text, [])
