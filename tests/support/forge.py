"""A loopback server for the comment APIs of GitHub and GitLab, as their manuals describe them."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-forge-token"
WORKFLOW_BOT = {"login": "github-actions[bot]", "type": "Bot"}
_ROUTES = {
    "github": {
        "pull": "/api/v3/repos/acme/shop/pulls/7",
        "list": "/api/v3/repos/acme/shop/issues/7/comments",
        "one": r"PATCH /api/v3/repos/acme/shop/issues/comments/(\d+)",
        "user": "/api/v3/user",
    },
    "gitlab": {
        "pull": "/api/v4/projects/(42|acme%2Fweb%2Fshop)/merge_requests/7",
        "list": "/api/v4/projects/(42|acme%2Fweb%2Fshop)/merge_requests/7/notes",
        "one": r"PUT /api/v4/projects/(?:42|acme%2Fweb%2Fshop)/merge_requests/7/notes/(\d+)",
        "user": "/api/v4/user",
    },
}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        forge = self.server
        forge.requests.append(f"{self.command} {self.path}")
        url = urlsplit(self.path)
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}

        def usual():
            return forge.reply(f"{self.command} {url.path}", query, self.headers, sent.get("body"))

        status, reply, *headers = forge.interfere(self.command, usual)
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def log_message(self, *_):
        pass


class FakeForge(ThreadingHTTPServer):
    """Pull request 7. Replace `interfere(method, usual)` to script a fault."""

    def __init__(self, kind="github"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kind = kind
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.user = WORKFLOW_BOT if kind == "github" else {"username": "project_42_bot"}
        self.scheme = "Bearer"  # Gitea has GitHub's routes, and "token"
        self.head = "b" * 40
        self.comments = []
        self.requests = []
        self.interfere = lambda method, usual: usual()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    def variables(self):
        """What the forge's CI sets for a job of this pull request."""
        if self.kind == "gitlab":
            return {
                "GITLAB_CI": "true",
                "CI_SERVER_URL": self.origin,
                "CI_API_V4_URL": f"{self.origin}/api/v4",
                "CI_PROJECT_ID": "99",
                "CI_MERGE_REQUEST_PROJECT_ID": "42",
                "CI_MERGE_REQUEST_PROJECT_PATH": "acme/web/shop",
                "CI_MERGE_REQUEST_IID": "7",
                "GITLAB_TOKEN": TOKEN,
            }
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.origin,
            "GITHUB_API_URL": f"{self.origin}/api/v3",
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_RUN_ID": "1001",
            "GITHUB_TOKEN": TOKEN,
        }

    def add(self, body, user=None):
        role = "user" if self.kind == "github" else "author"
        self.comments.append({"id": len(self.comments) + 1, "body": body, role: user or self.user})
        return self.comments[-1]

    def reply(self, request, query, headers, body):
        routes, github = _ROUTES[self.kind], self.kind == "github"
        given = headers.get("Authorization" if github else "PRIVATE-TOKEN")
        if given != (f"{self.scheme} {TOKEN}" if github else TOKEN):
            return 401, {"message": f"Bad credentials: {given}"}
        if len(body or "") > (65_536 if github else 1_000_000):
            return 422, {"message": "Body is too long"}
        if request == f"GET {routes['user']}":
            refused = 403, {"message": "Resource not accessible by integration"}
            return refused if self.user.get("type") == "Bot" else (200, self.user)
        if re.fullmatch(f"GET {routes['pull']}", request):
            return 200, {"head": {"sha": self.head}} if github else {"sha": self.head}
        if re.fullmatch(f"GET {routes['list']}", request):
            size = min(query.get("per_page", 30 if github else 20), 100)
            start = (query.get("page", 1) - 1) * size
            return 200, (self.comments if github else self.comments[::-1])[start : start + size]
        if re.fullmatch(f"POST {routes['list']}", request):
            return 201, self.add(body)
        if found := re.fullmatch(routes["one"], request):
            comment = next(c for c in self.comments if c["id"] == int(found[1]))
            comment["body"] = body
            return 200, comment
        return 404, {"message": "Not Found"}
