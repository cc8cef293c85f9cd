"""One exchange with a model: its turns, its scripted tools, its corrections and its cost."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from registry.checks.answer import Answer, ToolCall
from registry.checks.extraction import NoJson, without_reasoning
from registry.checks.leaks import INSTRUCTING_ROLES, texts_in
from registry.formats.version import as_content
from registry.media import Content, text_of
from registry.models.types import (
    Draw,
    Message,
    Model,
    ReasoningMissing,
    Reply,
    Request,
    limit_parameter,
)

MOST_TOOL_ROUNDS = 12
# This text is sent to models, so a change to it changes cache keys.
ASK_AGAIN = "That reply cannot be used: {}\nAnswer again with the corrected JSON alone."


class BadReply(ValueError):
    """The reply is not what was asked for. The message goes back to the model."""


class Conversation:
    def __init__(
        self, model: Model, opening: Request, draw: Draw, tool_results: Mapping[str, Any] = {}
    ) -> None:
        self._model, self._opening, self._draw = model, opening, draw
        self._tool_results = tool_results
        self._messages = list(opening.messages)
        self.requests: list[Request] = []
        self._replies: list[Reply] = []
        self._reasoning: dict[int, Mapping[str, Any]] = {}  # by the position of its message
        self._uses: Counter[str] = Counter()
        self._given = [
            text_of(m["content"]) for m in opening.messages if m["role"] not in INSTRUCTING_ROLES
        ]

    async def respond(self, user: Content | None = None) -> Answer:
        """Add a user turn, then let the model work until it stops or calls an unscripted tool."""
        if user is not None:
            self._close_turn()
            self._messages.append({"role": "user", "content": user})
        for round_number in range(MOST_TOOL_ROUNDS):
            if round_number:
                self._close_turn()
            self._replies.append(reply := await self._ask())
            scripted = [call.name in self._tool_results for call in reply.tool_calls]
            # A call that the token limit cut short was never really made.
            if not (scripted and all(scripted)) or reply.ending != "complete":
                return self._answer()
        return self._answer(f"the model was still calling tools after {MOST_TOOL_ROUNDS} rounds")

    async def _ask(self) -> Reply:
        messages, reasoning = tuple(self._messages), dict(self._reasoning)
        self.requests.append(replace(self._opening, messages=messages, reasoning=reasoning))
        try:
            return await self._model.ask(self.requests[-1], self._draw)
        except ReasoningMissing:
            for request, reply in zip(self.requests, self._replies, strict=False):
                if not reply.reasoning:
                    self._model.forget(request, self._draw)
            raise

    async def until_valid(
        self,
        answer: Answer,
        read: Callable[[str], Awaitable[Any]],
        attempts: int,
        hopeless: Callable[[Answer], bool],
        ask_again: str = ASK_AGAIN,
    ) -> tuple[Answer, ValueError | None]:
        """Send each BadReply or NoJson from `read` to the model. `answer` is the first attempt.

        Returns the last answer, with `read`'s result as its data, or with the error if no attempt
        is left. A `hopeless` answer ends the loop, and is returned unread and without an error.
        """
        while not hopeless(answer):
            try:
                return replace(answer, data=await read(answer.text)), None
            except (BadReply, NoJson) as error:
                if (attempts := attempts - 1) <= 0:
                    return answer, error
                answer = await self.respond(ask_again.format(error))
        return answer, None

    def _close_turn(self) -> None:
        """Record the last reply, with a result for each of its calls, as providers require."""
        reply = self._replies[-1]
        if reply.reasoning:
            self._reasoning[len(self._messages)] = reply.reasoning
        if not reply.tool_calls:
            text = without_reasoning(reply.text).strip() or "(no answer)"
            self._messages.append({"role": "assistant", "content": text})
            return
        turn = len(self._replies)
        calls = [c._replace(id=c.id or f"call_{turn}_{n}") for n, c in enumerate(reply.tool_calls)]
        self._messages.append(
            {
                "role": "assistant",
                "content": reply.text or None,
                "tool_calls": list(map(_wire, calls)),
            }
        )
        for call in calls:
            result = self._result_of(call.name)
            self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def _result_of(self, tool: str) -> str:
        result = self._tool_results.get(tool, "This tool is not available.")
        if isinstance(result, list) and result:
            result = result[min(self._uses[tool], len(result) - 1)]
        self._uses[tool] += 1
        self._given += texts_in(result)
        return as_content(result)

    def _answer(self, malformed: str | None = None) -> Answer:
        replies = self._replies
        return Answer(
            without_reasoning(replies[-1].text),
            tool_calls=tuple(call for reply in replies for call in reply.tool_calls),
            ending=replies[-1].ending,
            limit_parameter=limit_parameter(self._model.settings.params, self._opening.params),
            malformed=malformed,
            conversation=tuple(self._messages),
            earlier=tuple(filter(None, (without_reasoning(reply.text) for reply in replies[:-1]))),
            given=tuple(filter(None, self._given)),
            **totals(replies),
        )

    @property
    def awaits_tool(self) -> bool:
        return bool(self._replies[-1].tool_calls)


def totals(parts: Sequence[Reply | Answer]) -> dict[str, Any]:
    """What they used in all. A total is unknown if any part of it is."""
    names = ("input_tokens", "output_tokens", "cost", "seconds")
    used = {name: [getattr(part, name) for part in parts] for name in names}
    return {name: None if None in values else sum(values) for name, values in used.items()}


def _wire(call: ToolCall) -> Message:
    """Providers refuse a history whose arguments are not a JSON object."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    function = {"name": call.name, "arguments": as_content(arguments)}
    return {"id": call.id, "type": "function", "function": function}
