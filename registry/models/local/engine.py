"""An embedded model: it turns a request into tokens and decoding settings, and generates."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from registry.errors import RegistryError
from registry.models.faults import Fault, Kind
from registry.models.local.conversion import check_architecture, converted
from registry.models.local.source import Source
from registry.models.types import Message, Reply, Request

Tokens = tuple[int, ...]
DEFAULT_MAX_TOKENS = 512
_SAMPLING = ("temperature", "top_p", "top_k")
_KNOWN = {*_SAMPLING, "repetition_penalty", "max_tokens", "max_completion_tokens", "stop", "seed"}
# ctranslate2 never evicts a cached prefix, and each of its tokens takes 80 KiB in a 360M model.
_CACHED_PREFIX_TOKENS = 6000
_SIMILAR_LENGTH = 16


class TokenizedChat(NamedTuple):
    prefix: Tokens  # everything before the last message's text; a prompt's cases share it
    rest: Tokens


class Chat:
    """The model's chat template and tokenizer."""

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

    def prompt(self, messages: Sequence[Message]) -> TokenizedChat:
        whole = self._encode(messages)
        emptied = self._encode([*messages[:-1], {**messages[-1], "content": ""}])
        pairs = enumerate(zip(whole, emptied, strict=False))
        shared = next((place for place, (one, other) in pairs if one != other), 0)
        return TokenizedChat(whole[:shared], whole[shared:])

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
    return json.dumps(value, ensure_ascii=False, indent=indent)  # Jinja's tojson escapes HTML


class Decoding(NamedTuple):
    max_tokens: int
    stop: tuple[str, ...]
    repetition_penalty: float
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 1  # 0 keeps every token

    @property
    def greedy(self) -> bool:
        return self.top_k == 1


def decoding_for(params: Mapping[str, Any], published: Mapping[str, Any]) -> Decoding:
    """`published` is the model's generation_config.json, which supplies what `params` omit."""
    if unknown := sorted(set(params) - _KNOWN):
        fix = f"Remove it from params; local models take {', '.join(sorted(_KNOWN))}."
        raise Fault(Kind.FATAL, f"the parameter '{unknown[0]}' is not supported", fix)
    stated = {**{name: value for name, value in published.items() if value is not None}, **params}
    stop = params.get("stop", ())
    decoding = Decoding(
        max_tokens=params.get(
            "max_completion_tokens", params.get("max_tokens", DEFAULT_MAX_TOKENS)
        ),
        stop=tuple(filter(None, map(str, [stop] if isinstance(stop, str) else stop))),
        repetition_penalty=stated.get("repetition_penalty", 1.0),
    )
    samples = published.get("do_sample") or any(name in params for name in _SAMPLING)
    if samples and (temperature := stated.get("temperature", 1.0)):
        top_p, top_k = stated.get("top_p", 1.0), max(stated.get("top_k", 0), 0)
        decoding = decoding._replace(temperature=temperature, top_p=top_p, top_k=top_k)
    for name in ("max_tokens", "repetition_penalty", "temperature", "top_p"):
        if getattr(decoding, name) <= 0 or (name == "top_p" and decoding.top_p > 1):
            raise Fault(Kind.FATAL, f"the parameter '{name}' is out of range", "Correct it.")
    return decoding


class Job(NamedTuple):
    prompt: TokenizedChat
    decoding: Decoding

    @property
    def batch(self) -> tuple[Tokens, Decoding, int]:
        """Jobs that agree in this can be generated together.

        If lengths differ, ctranslate2 computes the end of a longer prompt in another way, and the
        rounding can change an answer. So greedy jobs are batched only with others of equal length.
        """
        length = len(self.prompt.rest)
        step = 1 if self.decoding.greedy else _SIMILAR_LENGTH
        return self.prompt.prefix, self.decoding, length // step


class Engine:
    def __init__(self, name: str, threads: int) -> None:
        """Download and convert if need be. The weights are loaded by the first batch."""
        source = Source(name)
        config = source.table("config.json")
        check_architecture(config)
        self._chat = Chat(source)
        self._published = source.table("generation_config.json", required=False)
        self._context: int = config.get("max_position_embeddings", 2048)
        self._vocabulary: int = config["vocab_size"]
        stated = self._published.get("eos_token_id", config.get("eos_token_id"))
        ends = [*(stated if isinstance(stated, list) else [stated]), self._chat.end_token]
        self._end_tokens = [token for token in ends if token is not None]
        self._folder, self._threads = converted(source, config), threads
        self._generator: Any = None
        self._loading = threading.Lock()
        self._cached_prefixes: set[Tokens] = set()
        self.halt = threading.Event()

    def job(self, request: Request) -> Job:
        if request.tools:
            fix = "Use a server or a provider for prompts with tools."
            raise Fault(Kind.REFUSED, "local models cannot be offered tools", fix)
        if any(isinstance(message.get("content"), list) for message in request.messages):
            fix = "Use a server or a provider for prompts with images or PDFs."
            raise Fault(Kind.REFUSED, "local models read plain text only", fix)
        decoding = decoding_for(request.params, self._published)
        prompt = self._chat.prompt(request.messages)
        length = len(prompt.prefix) + len(prompt.rest)
        if length >= self._context:
            cause = f"the request is too long: {length} tokens, and the model holds {self._context}"
            raise Fault(Kind.REFUSED, cause, "Shorten the prompt or the case.")
        longest = min(decoding.max_tokens, self._context - length)
        top_k = min(decoding.top_k, self._vocabulary)
        return Job(prompt, decoding._replace(max_tokens=longest, top_k=top_k))

    def generate(self, jobs: Sequence[Job]) -> list[Reply]:
        """All the jobs must have the same `batch`."""
        prefix, decoding, _ = jobs[0].batch
        so_far: list[list[int]] = [[] for _ in jobs]

        def is_done(step: Any) -> bool:
            so_far[step.batch_id].append(step.token_id)
            text = self._chat.text(so_far[step.batch_id]) if decoding.stop else ""
            return self.halt.is_set() or any(stop in text for stop in decoding.stop)

        generator = self._loaded()
        started = time.perf_counter()
        results = generator.generate_batch(
            [_named(job.prompt.rest) for job in jobs],
            static_prompt=_named(prefix) or None,
            cache_static_prompt=self._caches(prefix),
            include_prompt_in_result=False,
            end_token=self._end_tokens,
            return_end_token=True,
            max_length=decoding.max_tokens,
            repetition_penalty=decoding.repetition_penalty,
            sampling_temperature=decoding.temperature,
            sampling_topk=decoding.top_k,
            sampling_topp=decoding.top_p,
            callback=is_done,
        )
        seconds = (time.perf_counter() - started) / len(jobs)
        pairs = zip(jobs, results, strict=True)
        return [self._reply(job, result.sequences_ids[0], seconds) for job, result in pairs]

    def unload(self) -> None:
        """End ctranslate2's threads now. Left until Python exits, they abort the process."""
        self._generator = None

    def _loaded(self) -> Any:
        import ctranslate2

        with self._loading:
            try:
                self._generator = self._generator or ctranslate2.Generator(
                    str(self._folder), inter_threads=self._threads, intra_threads=1
                )
            except RuntimeError as error:
                fix = f"Delete {self._folder}; the next run converts the model again."
                raise Fault(Kind.FATAL, "it cannot be loaded", fix, str(error)) from error
        return self._generator

    def _caches(self, prefix: Tokens) -> bool:
        known = self._cached_prefixes.copy()  # another thread may be adding one
        if len(prefix) + sum(map(len, known)) <= _CACHED_PREFIX_TOKENS:
            self._cached_prefixes.add(prefix)
        return prefix in self._cached_prefixes

    def _reply(self, job: Job, tokens: list[int], seconds: float) -> Reply:
        ended = bool(tokens) and tokens[-1] in self._end_tokens
        text = self._chat.text(tokens[:-1] if ended else tokens)
        stops = [text.index(stop) for stop in job.decoding.stop if stop in text]
        return Reply(
            text[: min(stops, default=len(text))],
            ending="complete" if ended or stops else "cut_off",
            input_tokens=len(job.prompt.prefix) + len(job.prompt.rest),
            output_tokens=len(tokens),
            seconds=seconds,
        )


def _named(tokens: Tokens) -> list[str]:
    return [str(token) for token in tokens]
