"""A scripted OpenAI-compatible server on loopback."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """One request that the server received."""

    path: str
    headers: dict
    body: dict

    def content(self, role):
        messages = self.body.get("messages", [])
        return [message["content"] or "" for message in messages if message["role"] == role]

    @property
    def system(self):
        return "\n".join(self.content("system"))

    @property
    def user(self):
        """The last user message."""
        return ["", *self.content("user")][-1]


@dataclass
class Response:
    """A raw HTTP response. `body` is bytes or JSON data."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def completion(text, finish_reason="stop", tool_calls=()):
    """A chat completion. `tool_calls` are (name, arguments) pairs."""
    message = {"role": "assistant", "content": text}
    if tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for number, (name, arguments) in enumerate(tool_calls)
        ]
    return Response(
        body={
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.path, dict(self.headers), json.loads(sent or "{}"))
        self.server.calls.append(call)
        reply = self.server.script(call)
        if reply is HANG_UP:
            self.close_connection = True
            return
        if isinstance(reply, str):
            reply = completion(reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET = answer

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Set `script` to a function from a Call to text, a Response or HANG_UP."""

    request_queue_size = 256

    def __init__(self, script=lambda call: "ok"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.calls = []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # clients hang up on purpose
            super().handle_error(request, client_address)
