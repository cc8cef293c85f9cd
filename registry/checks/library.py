"""Every check that a `[checks]` table can name."""

from collections.abc import Iterator

from registry.checks.answer import Answer, CheckResult
from registry.checks.text import Phrase, TextChecks, check_text


class Checks(TextChecks):
    rubric: Phrase | None = None  # needs a model, so a grader applies it

    def asserts_something(self) -> bool:
        return any(getattr(self, name) not in (None, []) for name in self.model_fields_set)

    def results(self, answer: Answer) -> Iterator[CheckResult]:
        yield from check_text(self, answer)
