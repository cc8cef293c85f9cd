"""Queues requests to an embedded model, and hands them to its threads in batches."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from registry.errors import RegistryError
from registry.models.faults import Fault, Kind
from registry.models.local.engine import Engine, Job
from registry.models.types import Reply, Request

_MOST_THREADS = 8  # beyond this, memory bandwidth is the limit
_BATCH_ROWS = 16
_BATCH_TOKENS = 8192

_Waiting = tuple[Job, asyncio.Future[Reply]]


class LocalTransport:
    def __init__(self, name: str, warn: Callable[[str], None]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._idle = min(cores or 1, _MOST_THREADS)
        self._threads = ThreadPoolExecutor(self._idle)
        self._loading = asyncio.wrap_future(_load(name, self._idle))
        self._engine: Engine | None = None
        self._waiting: list[_Waiting] = []
        self._greedy: dict[Job, asyncio.Future[Reply]] = {}
        self._warn, self._warned = warn, False

    async def send(self, request: Request) -> Reply:
        engine = self._engine = await asyncio.shield(self._loading)
        job = engine.job(request)
        if "seed" in request.params and not job.decoding.greedy and not self._warned:
            self._warned = True
            self._warn("Local models ignore 'seed'. Reruns get the same answers from the cache.")
        answer = self._greedy.get(job)
        if answer is None:
            loop = asyncio.get_running_loop()
            answer = loop.create_future()
            if job.decoding.greedy:
                self._greedy[job] = answer
            self._waiting.append((job, answer))
            loop.call_soon(self._dispatch, engine)  # after the others that are ready have queued
        return await asyncio.shield(answer)

    async def close(self) -> None:
        self._loading.cancel()
        self._waiting.clear()
        if self._engine:
            self._engine.halt.set()
            self._threads.shutdown()
            self._engine.unload()

    def _dispatch(self, engine: Engine) -> None:
        while self._idle and self._waiting:
            self._idle -= 1
            batch = self._next_batch()
            work = self._threads.submit(engine.generate, [job for job, _ in batch])
            asyncio.wrap_future(work).add_done_callback(partial(self._deliver, engine, batch))

    def _next_batch(self) -> list[_Waiting]:
        oldest = self._waiting[0][0]
        tokens = sum(map(len, oldest.prompt)) + oldest.decoding.max_tokens
        alike = [entry for entry in self._waiting if entry[0].batch == oldest.batch]
        share = -(-len(self._waiting) // (self._idle + 1))  # leave some for the idle threads
        batch = alike[: max(1, min(_BATCH_ROWS, _BATCH_TOKENS // tokens, share))]
        self._waiting = [entry for entry in self._waiting if entry not in batch]
        return batch

    def _deliver(
        self, engine: Engine, batch: list[_Waiting], work: asyncio.Future[list[Reply]]
    ) -> None:
        error = work.exception()
        if engine.halt.is_set():  # the answers were cut short, and nobody waits for them
            return
        if error and not isinstance(error, Fault):
            error = Fault(Kind.FATAL, "generation failed", said=repr(error))
        for row, (_, answer) in enumerate(batch):
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(work.result()[row])
        self._idle += 1
        self._dispatch(engine)


def _load(name: str, threads: int) -> Future[Engine]:
    loading: Future[Engine] = Future()
    loading.set_running_or_notify_cancel()

    def load() -> None:
        try:
            loading.set_result(Engine(name, threads))
        except Exception as error:  # a publisher's files can be wrong in any way
            why = str(error) if isinstance(error, RegistryError | OSError) else repr(error)
            loading.set_exception(Fault(Kind.FATAL, "it cannot be loaded", why, sent=False))

    # A daemon, so that Ctrl-C does not wait for a download.
    threading.Thread(target=load, daemon=True).start()
    return loading
