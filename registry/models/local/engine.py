"""A loaded model, generating one batch at a time on each thread that calls it."""

import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from registry.models.faults import Fault, Kind
from registry.models.local.chat import Chat, Prompt, Tokens
from registry.models.local.conversion import check_architecture, converted
from registry.models.local.decoding import Decoding, decoding_for
from registry.models.local.source import Source
from registry.models.types import Reply, Request

# ctranslate2 never forgets an opening, and a token of one takes 80 KiB in a 360M model.
_REMEMBERED_TOKENS = 6000
_SIMILAR_LENGTH = 16


class Job(NamedTuple):
    prompt: Prompt
    decoding: Decoding

    @property
    def batch(self) -> tuple[Tokens, Decoding, int]:
        """Jobs that agree in this can be generated together.

        Where lengths differ, ctranslate2 reads the longer prompts' ends by another path, whose
        rounding can change an answer. Greedy answers must not depend on their neighbours.
        """
        length = len(self.prompt.rest)
        step = 1 if self.decoding.greedy else _SIMILAR_LENGTH
        return self.prompt.opening, self.decoding, length // step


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
        self._remembered: set[Tokens] = set()
        self.halt = threading.Event()

    def job(self, request: Request) -> Job:
        if request.tools:
            fix = "Use a server or a provider for prompts with tools."
            raise Fault(Kind.REFUSED, "local models cannot be offered tools", fix)
        decoding = decoding_for(request.params, self._published)
        prompt = self._chat.prompt(request.messages)
        length = len(prompt.opening) + len(prompt.rest)
        if length >= self._context:
            cause = f"the request is too long: {length} tokens, and the model holds {self._context}"
            raise Fault(Kind.REFUSED, cause, "Shorten the prompt or the case.")
        longest = min(decoding.max_tokens, self._context - length)
        top_k = min(decoding.top_k, self._vocabulary)
        return Job(prompt, decoding._replace(max_tokens=longest, top_k=top_k))

    def generate(self, jobs: Sequence[Job]) -> list[Reply]:
        """All the jobs must have the same `batch`."""
        opening, decoding, _ = jobs[0].batch
        so_far: list[list[int]] = [[] for _ in jobs]

        def is_done(step: Any) -> bool:
            so_far[step.batch_id].append(step.token_id)
            text = self._chat.text(so_far[step.batch_id]) if decoding.stop else ""
            return self.halt.is_set() or any(stop in text for stop in decoding.stop)

        generator = self._loaded()
        started = time.perf_counter()
        results = generator.generate_batch(
            [_named(job.prompt.rest) for job in jobs],
            static_prompt=_named(opening) or None,
            cache_static_prompt=self._remembers(opening),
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

    def _remembers(self, opening: Tokens) -> bool:
        known = self._remembered.copy()  # another thread may be adding one
        if len(opening) + sum(map(len, known)) <= _REMEMBERED_TOKENS:
            self._remembered.add(opening)
        return opening in self._remembered

    def _reply(self, job: Job, tokens: list[int], seconds: float) -> Reply:
        ended = bool(tokens) and tokens[-1] in self._end_tokens
        text = self._chat.text(tokens[:-1] if ended else tokens)
        stops = [text.index(stop) for stop in job.decoding.stop if stop in text]
        return Reply(
            text[: min(stops, default=len(text))],
            ending="complete" if ended or stops else "cut_off",
            input_tokens=len(job.prompt.opening) + len(job.prompt.rest),
            output_tokens=len(tokens),
            seconds=seconds,
        )


def _named(tokens: Tokens) -> list[str]:
    return [str(token) for token in tokens]
