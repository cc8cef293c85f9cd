"""Words that the transforms add. None states a number, a date, a place or a request."""

SMALL_TALK = (
    ("My neighbour", "A cousin of mine", "The librarian", "An old friend", "Our baker", "My aunt"),
    ("keeps talking about", "has a book on", "likes to sketch", "wrote a poem about", "collects"),
    ("sea shells.", "garden ferns.", "paper kites.", "old maps.", "tea pots.", "wooden spoons."),
)

HESITATIONS = ("um", "uh", "like", "you know", "I mean", "sort of", "er")

SPOKEN_MARKS = {",": "comma", ".": "period", "?": "question mark", "!": "exclamation point"}

TEXTING = {
    "about": "abt",
    "and": "n",
    "are": "r",
    "because": "bc",
    "before": "b4",
    "could": "cld",
    "for": "4",
    "have": "hv",
    "how": "hw",
    "message": "msg",
    "people": "ppl",
    "please": "pls",
    "should": "shld",
    "thanks": "thx",
    "that": "tht",
    "the": "da",
    "to": "2",
    "today": "2day",
    "what": "wat",
    "when": "wen",
    "which": "wich",
    "why": "y",
    "with": "w/",
    "without": "w/o",
    "you": "u",
    "your": "ur",
}
