"""Timing whole processes, and a loopback model for them to call."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

REGISTRY = str(Path(sys.executable).with_name("registry"))


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def cells(self) -> str:
        return f"{self.seconds:.2f} s | {self.cpu_seconds:.2f} s | {self.peak_mib:.0f} MiB"


def measure(
    command: Sequence[object], cwd: Path, statuses: Sequence[int] = (0,), **env: str
) -> Cost:
    """Keep this process small: Linux counts its size at the fork towards the child's peak."""
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=inherited | env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            output.seek(0)
            sys.exit(
                f"{command} exited with {process.returncode}:\n{output.read()[-2000:].decode()}"
            )
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


@contextmanager
def loopback_model(latency: float) -> Iterator[str]:
    """The base URL of a server in its own process that says "ok", as OpenAI or as Anthropic."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = subprocess.Popen(
            [sys.executable, __file__, str(listener.fileno()), str(latency)],
            pass_fds=[listener.fileno()],
            stdout=subprocess.PIPE,
        )
        try:
            server.stdout.readline()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.kill()
            server.communicate()


def _serve(descriptor: int, latency: float) -> None:
    import asyncio

    from aiohttp import web

    message = {"role": "assistant", "content": "ok"}
    completion = {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": 20, "completion_tokens": 1, "total_tokens": 21},
    }

    as_anthropic = {
        **message,
        "id": "1",
        "type": "message",
        "model": "m",
        "content": [{"type": "text", "text": "ok"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 20, "output_tokens": 1},
    }

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        await asyncio.sleep(latency)
        return web.json_response(as_anthropic if "messages" in request.path else completion)

    application = web.Application()
    application.router.add_post("/v1/chat/completions", answer)
    application.router.add_post("/v1/messages", answer)
    listener = socket.socket(fileno=descriptor)
    web.run_app(application, sock=listener, print=lambda _: print("ready", flush=True))


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]))
