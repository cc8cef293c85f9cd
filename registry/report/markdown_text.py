"""Text made inert for the Markdown of GitHub, GitLab and Gitea.

Forges find mentions, references and addresses after parsing, so neither a backslash nor an
entity stops them. They all leave code alone, so a word that could come alive is set as code.
"""

import re

from registry.escaping import for_terminal, visible

_ALIVE = re.compile(
    r"@|://|www\.|mailto:|xmpp:"  # mentions and addresses
    r"|[#!&^][0-9]|\bGH-[0-9]|(?<!\w)[~%][\w\"]"  # issues, epics, labels, milestones
    r"|\$[0-9]+(?![.,]?[0-9])"  # GitLab's snippets, but not our own prices
    r"|:[\w+-]{1,40}:|\[\[|\]\(",  # emoji, wiki links, links
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(r"[\\`*\[\]~|{}]|(?<![^\W_])_|_(?![^\W_])|\$(?![0-9])|^#")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A list, a rule, a GitLab quick action or a workflow command, when it starts a line.
_OPENER = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+=/:]))")


def words(text: str) -> str:
    """Running text, on one line."""
    return " ".join(map(_word, re.split(r"\s+", visible(text))))


def code(text: str, *, in_table: bool = False) -> str:
    text = for_terminal(" ".join(text.split("\n"))) or " "
    if in_table:  # parsers disagree on a backslash before an escaped bar
        text = text.replace("\\|", "\\ |").replace("|", "\\|")
    ticks = "`" * (_longest_run(text) + 1)
    space = " " if "`" in text or text.endswith("\\") else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def line(text: str) -> str:
    """Escaped text, made safe to start a line with."""
    return _OPENER.sub(r"\1\\", text.strip())


def fenced(text: str, language: str) -> str:
    text = for_terminal(text.removesuffix("\n"))
    fence = "`" * max(3, _longest_run(text) + 1)
    block = f"{fence}{language}\n{text}\n{fence}"
    # GitLab runs a line that starts with a slash as a command. Markdown takes this indent off.
    return re.sub("(?m)^", " ", block) if "\n/" in block else block


def html_text(text: str) -> str:
    """For use within raw HTML, on one line, and inside <code> if it may hold a mention."""
    escaped = visible(text).translate(_ENTITIES)
    return re.sub(r"[@`\[\]]|:(?=//)", lambda match: f"&#{ord(match[0])};", escaped)


def html_words(text: str) -> str:
    return " ".join(
        f"<code>{html_text(word)}</code>" if _ALIVE.search(word) else html_text(word)
        for word in text.split()
    )


def _word(word: str) -> str:
    if _ALIVE.search(word) and "|" not in word:
        return code(word)
    if _ALIVE.search(word):  # a bar would end a table's cell, even in code
        return "\\|".join(map(_word, word.split("|")))
    return _PUNCTUATION.sub(r"\\\g<0>", word).translate(_ENTITIES)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
