"""A client for a pull request's comments, with a table of what differs between forges."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException
from itertools import count
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from registry import __version__, limits
from registry.certificates import system_context
from registry.errors import RegistryError
from registry.redaction import Redactor
from registry.retries import is_temporary, retry_after

_TIMEOUT_SECONDS = 30
_REPLY_BYTES = 256 * limits.MIB  # a page of a hundred of GitLab's longest notes fits
_MOST_PAGES = 1000
_SHORTEST_TOKEN = 4


class Forge(NamedTuple):
    name: str
    token_variables: tuple[str, ...]
    token_header: tuple[str, str]  # its name, and what goes before the token
    job_users: tuple[str, ...]  # reserved accounts that a CI job's own token posts as
    permission: str  # how to give a token the right to comment
    limit: int  # on the length of one comment
    api_suffix: str
    repository: str
    pull: str
    comments: str
    comment: str
    update_method: str
    file: str  # the path of a file's web page


GITHUB = Forge(
    name="github",
    token_variables=("GITHUB_TOKEN", "GH_TOKEN"),
    token_header=("Authorization", "Bearer "),
    job_users=("github-actions[bot]",),
    permission="Give the job 'permissions: pull-requests: write'",
    limit=65_536,
    api_suffix="/api/v3",
    repository="/repos/{repo}",
    pull="/repos/{repo}/pulls/{number}",
    comments="/repos/{repo}/issues/{number}/comments",
    comment="/repos/{repo}/issues/comments/{id}",
    update_method="PATCH",
    file="/{repo}/blob/{commit}/{path}?plain=1",
)
GITEA = GITHUB._replace(
    name="gitea",
    token_variables=("GITEA_TOKEN", "FORGEJO_TOKEN"),
    token_header=("Authorization", "token "),
    job_users=("gitea-actions", "forgejo-actions"),
    permission="Use a token with the scopes write:issue, read:repository and read:user",
    api_suffix="/api/v1",
    file="/{repo}/src/commit/{commit}/{path}?display=source",
)
GITLAB = Forge(
    name="gitlab",
    token_variables=("GITLAB_TOKEN",),
    token_header=("PRIVATE-TOKEN", ""),
    job_users=(),
    permission="Use an access token with the scope api, since a job token cannot post",
    limit=1_000_000,
    api_suffix="/api/v4",
    repository="/projects/{project}",
    pull="/projects/{project}/merge_requests/{number}",
    comments="/projects/{project}/merge_requests/{number}/notes",
    comment="/projects/{project}/merge_requests/{number}/notes/{id}",
    update_method="PUT",
    file="/{repo}/-/blob/{commit}/{path}?plain=1",
)
FORGES = {"github": GITHUB, "gitea": GITEA, "forgejo": GITEA, "gitlab": GITLAB}


class Destination(NamedTuple):
    forge: Forge
    api_url: str
    repo: str  # owner/name
    project: str  # for GitLab's API: the same, or its id
    number: int | None  # None: this run is not for a pull request
    token: str | None
    web_url: str | None = None
    run_url: str | None = None

    def file_url(self, commit: str, path: str, line: int | None) -> str:
        quoted = quote(path, errors="replace")
        page = self.forge.file.format(repo=quote(self.repo), commit=commit, path=quoted)
        return f"{self.web_url}{page}{f'#L{line}' if line else ''}"


class ForgeError(RegistryError):
    """`status` is None when no answer came. `temporary` says whether trying again may help."""

    def __init__(
        self, message: str, status: int | None, wait: float | None = None, *, writing: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        # GitHub's rate limit can be a 403, which only its Retry-After tells from a refusal.
        self.temporary = status is None or is_temporary(status) or wait is not None
        # The comments were just read, so a 404 on writing them means a missing permission.
        self.forbidden = not self.temporary and (status == 403 or (writing and status == 404))


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the token on to wherever a redirect leads."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Api:
    def __init__(self, url: str, headers: Mapping[str, str], secrets: Redactor) -> None:
        self._url = url
        self._headers = {"Accept": "application/json", "User-Agent": f"registry/{__version__}"}
        self._headers.update(headers)
        self._secrets = secrets
        self._opener = build_opener(_NoRedirects, HTTPSHandler(context=system_context()))

    def call(self, method: str, path: str, body: object = None) -> Any:
        request = Request(self._url + path, headers=self._headers, method=method)
        if body is not None:
            request.data = json.dumps(body).encode()
            request.add_header("Content-Type", "application/json")
        asked = f"{method} {urlsplit(self._url).netloc}{urlsplit(request.full_url).path}"
        try:
            with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                return json.loads(response.read(_REPLY_BYTES) or "null")
        except HTTPError as error:
            with error:
                said = self._explanation(error)
            message = f"{asked} was answered with {error.code}{f': {said}' if said else ''}."
            wait = retry_after(dict(error.headers))
            raise ForgeError(message, error.code, wait, writing=body is not None) from error
        except (OSError, HTTPException) as error:
            reason = self._secrets.text(str(getattr(error, "reason", error)))
            raise ForgeError(f"{asked} got no answer: {reason}.", None) from error
        except (ValueError, RecursionError) as error:
            message = f"{asked} did not answer with JSON. Is {self._url} the forge's API?"
            raise ForgeError(message, 200) from error

    def _explanation(self, error: HTTPError) -> str:
        if 300 <= error.code < 400:
            return "a redirect, which is not followed. Check the API's URL and the repository"
        try:
            reply = json.loads(error.read(limits.MIB))
            said = str(reply.get("message") or reply.get("error") or "")
        except (OSError, HTTPException, ValueError, RecursionError, AttributeError):
            return ""
        return " ".join(self._secrets.text(said).split())[:300].rstrip(".")


class Comment(NamedTuple):
    id: int
    body: str
    author: str
    by_bot: bool


class PullRequest:
    def __init__(self, to: Destination, token: str) -> None:
        header, prefix = to.forge.token_header
        secrets = Redactor()
        secrets.add(token, shortest=_SHORTEST_TOKEN)
        self._api = Api(to.api_url, {header: prefix + token}, secrets)
        self.forge = to.forge
        self._names = {
            "repo": quote(to.repo),
            "project": quote(to.project, safe=""),
            "number": to.number,
        }

    def whoami(self) -> str | None:
        """The token's user. A workflow's or an app's token has none."""
        try:
            return _name(_table(self._api.call("GET", "/user"))) or None
        except ForgeError as error:
            if error.temporary:  # without the user, our comment could be missed and duplicated
                raise
            return None

    def read_repository(self) -> None:
        self._api.call("GET", self.forge.repository.format(**self._names))

    def head(self) -> str | None:
        """The pull request's newest commit, if the token may read that."""
        try:
            pull = _table(self._api.call("GET", self.forge.pull.format(**self._names)))
        except ForgeError:
            return None
        commit = _table(pull.get("head")).get("sha") or pull.get("sha")
        return commit if isinstance(commit, str) else None

    def comments(self) -> Iterator[Comment]:
        """Pages are read until one brings nothing new, since Gitea ignores paging."""
        seen: set[int] = set()
        path = self.forge.comments.format(**self._names)
        for page in count(1):
            listed = self._api.call("GET", f"{path}?per_page=100&page={page}")
            if not isinstance(listed, list) or page > _MOST_PAGES:
                raise ForgeError(f"GET {path} did not give a list of comments that ends.", 200)
            new = [c for c in map(self._comment, listed) if c and c.id not in seen]
            if not new:
                return
            seen.update(comment.id for comment in new)
            yield from new

    def create(self, body: str) -> Comment | None:
        path = self.forge.comments.format(**self._names)
        return self._comment(self._api.call("POST", path, {"body": body}))

    def update(self, comment: Comment, body: str) -> None:
        path = self.forge.comment.format(**self._names, id=comment.id)
        self._api.call(self.forge.update_method, path, {"body": body})

    def _comment(self, item: object) -> Comment | None:
        fields = _table(item)
        user = _table(fields.get("user") or fields.get("author"))
        name = _name(user)
        by_bot = user.get("type") == "Bot" or name.endswith("[bot]") or name in self.forge.job_users
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            return Comment(int(fields["id"]), str(fields.get("body") or ""), name, by_bot)
        return None


def _name(user: dict[str, Any]) -> str:
    return str(user.get("login") or user.get("username") or "")


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
