"""What the model layer costs. Run: python benchmarks/models.py [--local]

Without --local: 1,000 calls to a loopback server that takes 50 ms, 32 at a time, through the pool
and through a bare aiohttp client. With it: the embedded model on a dozen short questions.
"""

import argparse
import asyncio
import multiprocessing
import socket
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

from registry.models.pool import ModelPool
from registry.models.types import Draw, Request
from registry.redaction import Redactor
from registry.settings import ModelSettings

CALLS, CONCURRENCY, LATENCY, ROUNDS = 1000, 32, 0.05, 5
LOCAL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
FACTS = {
    "claims phone": "555-0142",
    "deductible": "$500",
    "filing deadline": "30 days",
    "payout method": "bank transfer",
    "city of the head office": "Denver",
    "opening hour": "9am",
    "closing hour on Fridays": "4pm",
    "day on which the office is closed": "Sunday",
    "name of the app": "AcmeGo",
    "late fee": "$20",
    "longest policy term": "three years",
    "youngest age that can be insured": "18",
}
SYSTEM = "Answer in one short sentence. " + " ".join(f"The {n} is {v}." for n, v in FACTS.items())


def messages(text):
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]


def serve(listener):
    async def answer(request):
        await request.read()
        await asyncio.sleep(LATENCY)
        return web.json_response({"choices": [{"message": {"content": "ok"}}]})

    application = web.Application()
    application.router.add_post("/chat/completions", answer)
    web.run_app(application, sock=listener, print=None)


async def in_parallel(call, texts, concurrency):
    queue = iter(texts)

    async def work():
        for text in queue:
            await call(text)

    await asyncio.gather(*(work() for _ in range(concurrency)))


async def bare(url, texts):
    async with aiohttp.ClientSession() as session:

        async def call(text):
            body = {"model": "m", "messages": messages(text)}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.json()

        await in_parallel(call, texts, CONCURRENCY)


async def pooled(settings, texts, folder):
    async with ModelPool(
        cache_folder=folder, max_calls=CALLS, max_cost=None, redactor=Redactor(), warn=print
    ) as pool:
        model = pool.model(settings)

        async def call(text):
            await model.ask(Request(messages(text)), Draw(text))

        await in_parallel(call, texts, settings.concurrency)


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    asyncio.run(work)
    return time.perf_counter() - wall, time.process_time() - cpu


def show(timings):
    for label, samples in timings.items():
        wall, cpu = map(statistics.median, zip(*samples, strict=True))
        print(f"{label:<24} {wall:6.2f} s  {cpu:6.2f} s CPU")


def over_http():
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    settings = ModelSettings("m", base_url=url, concurrency=CONCURRENCY)
    texts = [f"Question {number}" for number in range(CALLS)]
    timings = {"bare aiohttp": [], "pool, cold": [], "pool, cached": []}
    for _ in range(ROUNDS):
        timings["bare aiohttp"].append(timed(bare(url, texts)))
        with tempfile.TemporaryDirectory() as folder:
            for label in ("pool, cold", "pool, cached"):
                timings[label].append(timed(pooled(settings, texts, Path(folder))))
    show(timings)


def embedded():
    settings = ModelSettings(LOCAL, params={"max_tokens": 24})
    texts = [f"What is the {name}?" for name in FACTS]
    asyncio.run(pooled(settings, texts[:1], None))  # downloads and converts, the first time
    ways = {"one at a time": settings._replace(concurrency=1), "together": settings}
    show({label: [timed(pooled(way, texts, None))] for label, way in ways.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--local", action="store_true")
    embedded() if parser.parse_args().local else over_http()
