"""From messages to tokens and back, by the model's own chat template and tokenizer."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from registry.errors import RegistryError
from registry.models.faults import Fault, Kind
from registry.models.local.source import Source
from registry.models.types import Message

Tokens = tuple[int, ...]


class Prompt(NamedTuple):
    opening: Tokens  # all before the last message's text, which a prompt's cases have in common
    rest: Tokens


class Chat:
    def __init__(self, source: Source) -> None:
        config = source.table("tokenizer_config.json")
        self._special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals["raise_exception"] = _refuse
        environment.filters["tojson"] = _to_json
        self._template = environment.from_string(_template_text(source, config))
        self._tokenizer = Tokenizer.from_file(str(source.path("tokenizer.json")))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    @property
    def end_token(self) -> int | None:
        token: int | None = self._tokenizer.token_to_id(self._special.get("eos_token") or "")
        return token

    def prompt(self, messages: Sequence[Message]) -> Prompt:
        whole = self._encode(messages)
        emptied = self._encode([*messages[:-1], {**messages[-1], "content": ""}])
        pairs = enumerate(zip(whole, emptied, strict=False))
        shared = next((place for place, (one, other) in pairs if one != other), 0)
        return Prompt(whole[:shared], whole[shared:])

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def _encode(self, messages: Sequence[Message]) -> Tokens:
        turns = [{**message, "content": message.get("content") or ""} for message in messages]
        try:
            text = self._template.render(
                messages=turns, add_generation_prompt=True, **self._special
            )
        except (TemplateError, TypeError) as error:
            cause = "the model's chat template refuses these messages"
            raise Fault(Kind.REFUSED, cause, said=str(error)) from error
        text = text.encode(errors="replace").decode()
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)


def _template_text(source: Source, config: dict[str, Any]) -> str:
    stated = config.get("chat_template")
    if isinstance(stated, list):
        stated = {entry["name"]: entry["template"] for entry in stated}.get("default")
    if stated:
        return str(stated)
    if file := source.find("chat_template.jinja"):
        return file.read_text(encoding="utf-8-sig")
    raise RegistryError("It has no chat template. Name a chat model, often called '-Instruct'.")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)  # Jinja's own escapes for HTML
