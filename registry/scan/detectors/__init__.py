"""One module for each kind of finding, with `detect(document) -> hits`.

Two habits keep the hook fast. A pattern is compiled only once a plain substring search has found
a reason to use it, and every repetition is bounded or possessive, so time is linear in the text.
"""
