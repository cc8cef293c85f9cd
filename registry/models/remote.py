"""One attempt at a model on a server, in the form that the server takes.

A request first goes as it was written. Where the server refuses its form and another form means
the same, that request and all later ones use the other form.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from importlib.util import find_spec
from typing import TYPE_CHECKING

from registry.errors import MissingExtra
from registry.models import faults
from registry.models.faults import Fault, Kind
from registry.models.prompt_caching import mark_for, marked
from registry.models.providers import COMPATIBLE, route_of
from registry.models.queueing import timeout_after_queue
from registry.models.reasoning import with_reasoning
from registry.models.types import Reply, Request
from registry.settings import ModelSettings

if TYPE_CHECKING:
    from registry.models.transport import Transport

_INSTRUCTIONS = ("system", "developer")


class _Form(Enum):
    """Each value matches the refusals that call for this form."""

    RESPONSES_API = r"v1/responses|not a chat model"
    SYSTEM_FOR_DEVELOPER = r"role.{0,200}developer|developer.{0,80}role|unexpected message role"
    USER_FOR_SYSTEM = r"at least one (non-system |user )?message|start with a user message"
    UNMARKED = r"cache_control|cache_?point|prompt.cach"


_WARNINGS = {
    _Form.SYSTEM_FOR_DEVELOPER: "has no developer role, so those messages go as system messages",
    _Form.USER_FOR_SYSTEM: (
        "needs a user message, so a prompt with only a system message is sent as one. Add a user "
        "template to the prompt to send what your application sends"
    ),
}


class RemoteTransport:
    def __init__(self, settings: ModelSettings, warn: Callable[[str], None]) -> None:
        self._settings, self._warn, self._route = settings, warn, route_of(settings)
        self._forms: set[_Form] = set()
        self._transports = {False: self._open(responses=False)}  # by use of the Responses API

    async def send(self, request: Request) -> Reply:
        settings, route = self._settings, self._route
        forms = {form for form in self._forms if self._applies(form, request)}
        transport = self._transports[_Form.RESPONSES_API in forms]
        try:
            async with timeout_after_queue(route.address or route.provider, settings.timeout):
                reply = await transport.send(self._written(request, forms))
        except TimeoutError as error:
            raise faults.stalled(settings) from error
        except Fault as fault:
            for form in _Form:
                untried = form not in forms and self._applies(form, request)
                refused = fault.kind in (Kind.FATAL, Kind.REFUSED)
                if refused and untried and re.search(form.value, fault.said, re.IGNORECASE):
                    self._adopt(form, fault)
                    raise Fault(Kind.ADAPTED, fault.cause, sent=fault.sent) from fault
            raise
        # Without tools no provider needs it back, and some refuse it.
        return replace(reply, reasoning={}) if reply.reasoning and not request.tools else reply

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _applies(self, form: _Form, request: Request) -> bool:
        match form:
            case _Form.RESPONSES_API:
                return self._route.provider in ("openai", "azure", COMPATIBLE)
            case _Form.SYSTEM_FOR_DEVELOPER:
                return any(message["role"] == "developer" for message in request.messages)
            case _Form.USER_FOR_SYSTEM:
                return all(message["role"] in _INSTRUCTIONS for message in request.messages)
            case _Form.UNMARKED:
                return request.shared_messages > 0

    def _written(self, request: Request, forms: set[_Form]) -> Request:
        messages = with_reasoning(request)
        mark = request.shared_messages and _Form.UNMARKED not in forms and mark_for(self._settings)
        if mark:
            messages = marked(messages, request.shared_messages, mark)
        if _Form.SYSTEM_FOR_DEVELOPER in forms:
            messages = [
                {**m, "role": "system"} if m["role"] == "developer" else m for m in messages
            ]
        if _Form.USER_FOR_SYSTEM in forms:
            messages = [*messages[:-1], *({**last, "role": "user"} for last in messages[-1:])]
        return replace(request, messages=messages)

    def _adopt(self, form: _Form, refusal: Fault) -> None:
        if form in self._forms:
            return
        if form is _Form.RESPONSES_API:
            if not find_spec("litellm"):
                cause, fix = "it needs the Responses API", str(MissingExtra("ci", "That API"))
                raise Fault(Kind.FATAL, cause, fix, refusal.said) from refusal
            self._transports[True] = self._open(responses=True)
        self._forms.add(form)
        if form in _WARNINGS:
            self._warn(f"Model '{self._settings.name}' {_WARNINGS[form]}.")

    def _open(self, *, responses: bool) -> "Transport":
        if responses or self._route.transport == "litellm":
            from registry.models.through_litellm import LitellmTransport

            return LitellmTransport(self._settings, self._route, responses=responses)
        from registry.models.direct import DirectTransport

        return DirectTransport(self._settings, self._route)
