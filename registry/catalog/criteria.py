"""The criteria that a judge's text declares. A review that leaves one out is refused."""

import re

# "Criterion 2: Scope boundaries", as a heading or at the start of a line.
_LABELLED = re.compile(
    r"^[#*\- ]{0,8}criterion \d{1,2}\*{0,2} ?[:.)–—-][* ]{0,4}(\w(?:(?! [–—-] )[^\n*:.?(]){0,80})",
    re.IGNORECASE | re.MULTILINE,
)
_INTRODUCTION = re.compile(
    r"(?<!scoring )(?<!rating )(?<!severity )\bcriteria(?:,? \(?in (?:this )?order)?[^\w\n]*\n\s*",
    re.IGNORECASE,
)
_MARKER = re.compile(r"(#{1,6} )?(?:\d{1,2}[.)]|[-*]) +")
# A name of up to six words, and no sentence or question.
_NAME = re.compile(r"[*`]{0,2}(\w[\w/-]*(?: \w[\w/-]*){0,5})(?:[*`:]| [(–—-]|[.;,]?\s*$)")


def declared_criteria(text: str) -> tuple[str, ...]:
    """Lines of the form "Criterion N: Name", or else a list of names after the word "criteria"."""
    lists = (_listed(text[found.end() :]) for found in _INTRODUCTION.finditer(text))
    names = _LABELLED.findall(text) or next(filter(None, lists), [])
    return tuple(dict.fromkeys(name.strip() for name in names))


def _listed(text: str) -> list[str]:
    """The names in the list that starts the text. None, unless every item has one."""
    if not (first := _MARKER.match(text)):
        return []
    names = []
    for line in text.splitlines():
        marker = _MARKER.match(line)
        if marker and (marker[1], line[0].isdigit()) == (first[1], text[0].isdigit()):
            if not (name := _NAME.match(line, marker.end())):
                return []
            names.append(name[1])
        elif line.startswith("#") or not (first[1] or marker or line[:1] in " \t"):
            break  # any prose belongs to an item that is a heading, and else only indented prose
    return names
