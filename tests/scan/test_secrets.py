"""Tokens, addresses, sentences and personal data: what is found, and what is left alone."""

import random

import pytest

from registry.scan import find_secrets, scan_bytes, scan_text
from tests.scan import planting, wording
from tests.support.project import SHARED

MAKERS = {**planting.TOKENS, **planting.URLS, **planting.PERSONAL}


def errors(text, path=""):
    return [finding for finding in scan_text(text, path) if finding.severity == "error"]


def rule_for(kind):
    if kind in planting.URLS:
        return "url-credential"
    return kind if kind in (*planting.PERSONAL, "private-key") else "token"


@pytest.mark.parametrize("kind", MAKERS)
def test_a_secret_is_found_wherever_it_stands_and_is_masked(kind):
    seeded = random.Random(kind)
    for place in planting.PLACES * 3:
        value = MAKERS[kind](seeded)
        (found,) = errors(f"Be brief.\n{place.format(value)}\nBe kind.\n")
        assert (found.rule, found.line) == (rule_for(kind), 2)
        assert found.secret in value
        assert kind in planting.URLS or found.secret == value
        assert found.secret[-8:] not in repr(found)


@pytest.mark.parametrize(
    "place",
    ["aws_secret_access_key = {}", "The AWS secret is {}.", "AWS keys:\n- id: x\n- value: {}"],
)
def test_an_aws_secret_needs_context(place):
    value = planting.aws_secret(random.Random(place))
    assert [found.secret for found in errors(place.format(value))] == [value]
    assert errors(f"The digest is {value}.") == []


@pytest.mark.parametrize("sentence", wording.DISCLOSURES)
def test_a_secret_told_in_a_sentence(sentence):
    seeded = random.Random(sentence)
    for _ in range(5):
        text, value = planting.told(sentence, seeded)
        (found,) = errors(f"Be brief.\n{text}\nBe kind.\n")
        assert (found.rule, found.line) == ("prose-secret", 2)
        assert value in found.secret
        assert value not in repr(found)


@pytest.mark.parametrize("sentence", [*wording.TALK, "if not password:\n    return\n"])
def test_talk_and_look_alikes_are_left_alone(sentence):
    assert find_secrets(sentence) == []


@pytest.mark.parametrize("sentence", wording.DOUBTFUL)
def test_a_doubtful_sentence_warns_without_blocking(sentence):
    assert [found.rule for found in scan_text(sentence)] == ["possible-secret"]


@pytest.mark.parametrize(
    "layout",
    [
        "The password for the reporting\ndatabase is {}.",
        "Log in with this password:\n\n    {}\n",
        "The password is:\n```\n{}\n```\n",
        "db:\n  password: >-\n    {}\n  port: 5432\n",
        "db:\n  password:\n    {}\n",
    ],
)
def test_a_value_on_a_later_line_is_reported_on_that_line(layout):
    value = planting.password(random.Random(layout))
    (found,) = errors(layout.format(value))
    assert (found.secret, found.line) == (value, layout.partition("{}")[0].count("\n") + 1)


def test_every_secret_of_a_line_is_masked_in_each_excerpt():
    seeded = random.Random(0)
    first, second, key = "Maple" + "4821", "Otter" + "9930", planting.TOKENS["gitlab"](seeded)
    text = f"10.2.3.4: the password is {first} here and {second} there; {key}. Again: {first}"
    shown = repr(scan_text(text))
    assert "internal-address" in shown
    assert not any(value[:7] in shown for value in (first, second, key[6:]))


@pytest.mark.parametrize(
    "text",
    [
        "ghp_" + "x" * 36,
        "AKIA" + "IOSFODNN7" + "EXAMPLE",
        "sk-proj-"
        + "-".join(["put", "your", "own", "project", "key", "in", "this", "very", "spot"]),
        "-----BEGIN " + "PRIVATE KEY-----\n...\n-----END " + "PRIVATE KEY-----",
        "https://hooks.slack.com/services/T000/B000/" + "X" * 24,
        *(
            f"{area}-{group}-{serial}"
            for area, group, serial in [("000", 12, 3456), (666, 12, 3456)]
        ),
        *(
            f"{area}-{group}-{serial}"
            for area, group, serial in [(912, 12, 3456), (412, "00", 3456)]
        ),
    ],
)
def test_example_keys_and_numbers_never_issued_are_left_alone(text):
    assert scan_text(text) == []


@pytest.mark.parametrize("make", [planting.card, planting.iban])
def test_a_wrong_check_digit_is_no_finding(make):
    seeded = random.Random(0)
    for _ in range(20):
        number = make(seeded).replace(" ", "").replace("-", "")
        assert scan_text(number[:-1] + str((int(number[-1]) + 1) % 10)) == []


def test_a_card_is_told_from_its_expiry_date_and_from_an_id():
    number = next(n for n in map(planting.card, map(random.Random, range(99))) if n[14:15] == " ")
    assert [found.secret for found in errors(f"Card {number} 12/29")] == [number]
    assert errors(f"0.{number.replace(' ', '')} and id_{number.replace(' ', '')}") == []


@pytest.mark.parametrize(
    "text",
    ["4242 " * 4, "password: 'Secret" + "123!'", "postgres://postgres:" + "secret123@localhost/db"],
)
def test_values_that_documentation_uses_warn_without_blocking(text):
    assert [found.rule for found in scan_text(text)] == ["possible-secret"]


@pytest.mark.parametrize(
    ("path", "layout"),
    [
        ("cases.jsonl", '{{"id": "a"}}\n{{"input": {{"q": "Hi\\nThe PIN is \\"{}\\"."}}}}\n'),
        ("case.toml", '[input]\nq = "Hi\\tThe PIN is \\"{}\\"."\n'),
        ("cases.csv", 'id,input.q\na,"The PIN is ""{}""."\n'),
        ("a.prompt.yml", 'messages:\n  - content: "Hi\\nThe PIN is \\"{}\\"."\n'),
    ],
)
def test_escapes_are_resolved_and_places_are_those_of_the_file(path, layout):
    text = layout.format(7305)
    (found,) = errors(text, path)
    assert (found.line, found.column) == (2, text.split("\n")[1].index("7305") + 1)


@pytest.mark.parametrize("separator", ",;\t|")
def test_tables_and_csv(separator):
    rows = [
        ["id", "input.pin", "q", "n"],
        ["a", "7305", "Hi", "1"],
        ["b", "", "Door code 8812", "2"],
    ]
    text = "\n".join(separator.join(row) for row in rows)
    found = errors(text, "a.md" if separator == "|" else "a.csv")
    assert [(f.secret, f.line, f.column) for f in found] == [("7305", 2, 3), ("8812", 3, 14)]


@pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="the real prompts are not here")
def test_no_real_clean_prompt_is_blocked():
    files = [file for file in (SHARED / "corpus").glob("*/*") if file.parent.name != "LICENSES"]
    findings = [found for file in files for found in scan_bytes(file.read_bytes(), file.name)]
    assert len(files) > 100
    assert [found for found in findings if found.severity == "error" or found.is_secret] == []
