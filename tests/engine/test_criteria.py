import pytest

from registry.engine.judges import declared_criteria


@pytest.mark.parametrize(
    "text",
    [
        "### Criterion 1: Tone\nIs it kind?\n### Criterion 2: Plain words (no jargon)",
        "Use these criteria, in order:\n1. Tone\n2. Plain words\n\nScores:\n1. Critical",
        "## Criteria\n\n1. **Tone**: is it kind?\n   More.\n- major: rude\n2. **Plain words** - x",
        "Criteria:\n- `Tone` is it kind?\n- Plain words: no jargon\nReply with:\n- JSON",
        "# Criteria\n## 1. Tone\nIs it kind?\n1. Rude\n## 2. Plain words\n# Output\n## 1. JSON",
    ],
)
def test_criteria_are_labelled_or_listed(text):
    assert declared_criteria(text) == ("Tone", "Plain words")


@pytest.mark.parametrize(
    "text",
    [
        "Find faults.",
        "Criteria:\n1. Tone\n2. Does it use plain words?",
        "For each criterion:\n- quote evidence\n- give a severity",
        "Scoring criteria:\n1. Critical\n2. High",
        "Apply our criteria.\nThen reply with:\n- JSON",
    ],
)
def test_other_lists_declare_nothing(text):
    assert declared_criteria(text) == ()
