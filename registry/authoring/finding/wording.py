"""Whether a text reads like a prompt, and in which syntax its blanks are written."""

import re
from collections.abc import Sequence
from contextlib import suppress

from registry.authoring.finding.search import Search, words_in
from registry.errors import InvalidFiles
from registry.formats.templates import Syntax, Templates

_PERSONA = re.compile(
    r"(?m)(?:^\W*|[.!>] +)(?:You(?: are|'re|’re) (?:now )?(?:an? |the |my |[A-Z][a-z]|[A-Z]+-)"
    r"|(?:You will act|Act) as |Your (?:task|job|goal|role|mission|objective) is)"
)
_TASK = re.compile(
    r"(?im)^\W*(?:(?:summari[sz]e|translate|classify|extract|rewrite|analy[sz]e|answer|given|review"
    r"|evaluate|grade)\b.{0,40}\b(?:following|below|user's)|you will be (?:given|provided)"
    r"|you (?:help|assist|answer) )"
    r"|\b(?:respond|reply|answer|output|return) (?:only )?(?:with|in) (?:only |a |valid )*"
    r"(?:JSON|YAML)"
)
_PROMPT_WORDS = {"prompt", "prompts", "instructions", "instruction", "persona", "system"}
# Text for people, whatever it says.
_OTHER_WORDS = {"error", "help", "usage", "email", "description", "sql", "html", "banner", "doc"}
_ON_SCREEN = {"placeholder", "label", "tooltip", "hint", "title", "class"}  # as a name's last word
# Test data, by the last word of a name or by any word of it.
_ANSWER_WORDS = {"answer", "output", "response", "reply", "result", "completion", "reference"}
_ANSWER_WORDS |= {"target", "actual", "snapshot", "approved"}
_EXPECTED_WORDS = {"expected", "golden", "gold", "ideal", "truth"}
_CASES = {"case", "test", "testcase", "testdata", "fixture", "dataset", "snapshot", "result"}
_WEB_PAGE = re.compile(r"</(?:div|span|p|a|td|body)>")
_HINT = re.compile(r"(?i)prompt|instruction|persona\b|system")


def has_prompt_name(name: str) -> bool:
    words = set(words_in(name))
    return bool(words & _PROMPT_WORDS) and not words & _OTHER_WORDS


def names_an_answer(name: str) -> bool:
    """As `expected_output` and `groundTruth` do, and `answer_prompt` does not."""
    words = [word.removesuffix("s") for word in words_in(name) if not word.isdecimal()]
    if set(words) & _EXPECTED_WORDS:
        return words[0] == "expected" or not has_prompt_name(name)
    return bool(words) and words[-1] in _ANSWER_WORDS and not has_prompt_name(name)


def holds_test_data(name: str) -> bool:
    """Of a folder, or of a key with others under it."""
    words = words_in(name)
    return bool(set(words) & _EXPECTED_WORDS) or "".join(words[-1:]).removesuffix("s") in _CASES


def sets_a_role(text: str) -> bool:
    return _PERSONA.search(text[:400]) is not None


def reads_like_a_prompt(text: str, name: str = "", path: str = "") -> bool:
    """Its name, or its file's, lowers the bar. A question for the terminal is still too short."""
    words = len(re.findall(r"(?<!\S)[^\W\d_]+[.,:;!?]?(?!\S)|[\u3040-\u9fff]{2}", text[:2000]))
    if set(words_in(name)) & _OTHER_WORDS and "prompt" not in name.lower():
        return False
    if sets_a_role(text) or _TASK.search(text[:2000]):
        return words >= 4
    if _WEB_PAGE.search(text) or set(words_in(name)[-1:]) & _ON_SCREEN:
        return False
    if names_an_answer(name) and not re.search(r"\{ *\w+ *\}", text):  # an answer has no blanks
        return False
    if has_prompt_name(name):
        return words >= 6 and not re.search(r"(?i)(\[y/n\]|\(y/n\)|[:>?] )\s*$", text)
    return "prompt" in path.lower() and words >= 12


def may_hold_a_prompt(source: str) -> bool:
    """A quick test of a whole file, before it is parsed."""
    lines = re.sub(r"""["`]|\B'|: """, "\n", source)  # a string may start after each of these
    return bool(_HINT.search(source) or _PERSONA.search(lines) or _TASK.search(lines))


def syntax_of(search: Search, texts: Sequence[str]) -> Syntax:
    """The syntax in which the texts have blanks to fill in."""
    guesses: tuple[Syntax, ...] = ("format", "jinja")
    for syntax in guesses:
        with suppress(InvalidFiles):
            if set().union(*(inputs_in(search, text, syntax) for text in texts)):
                return syntax
    return "plain"


def inputs_in(search: Search, text: str, syntax: Syntax) -> frozenset[str]:
    """Raises InvalidFiles."""
    templates = Templates(search.tree, search.catalog.settings.roots[0])
    return templates.load("", syntax, text).variables
