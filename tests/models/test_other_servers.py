"""Errors of servers that speak OpenAI's API, each with a thread that shows it."""

import pytest

from registry.models.faults import Kind, from_status
from registry.settings import ModelSettings


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        # https://github.com/deepseek-ai/awesome-deepseek-integration/issues/13
        (400, "Content Exists Risk [invalid_request_error]", Kind.FILTERED),
        # https://github.com/QwenLM/qwen-code/issues/3145
        (400, "<400> InternalError.Algo.DataInspectionFailed", Kind.FILTERED),
        # https://github.com/camel-ai/owl/issues/432
        (400, "Inappropriate content. [data_inspection_failed]", Kind.FILTERED),
        # https://github.com/BerriAI/litellm/issues/14144
        (400, "Budget has been exceeded! Current cost: 14, Max budget: 10", Kind.FATAL),
        # https://github.com/BerriAI/litellm/pull/37000
        (429, "Ask your admin. [budget_exceeded]", Kind.FATAL),
    ],
)
def test_a_filter_is_an_outcome_and_a_spent_budget_is_final(status, said, kind):
    assert from_status(status, said, {}, ModelSettings("model"), []).kind is kind
