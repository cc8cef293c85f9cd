"""JSON requests to a forge, and what their failures mean."""

import json
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from registry import __version__, limits
from registry.errors import RegistryError
from registry.redaction import Redactor

_TIMEOUT_SECONDS = 30
_REPLY_BYTES = 256 * limits.MIB  # a page of a hundred of GitLab's longest notes fits


class ForgeError(RegistryError):
    """`status` is None when no answer came. `passing` says whether trying again may help."""

    def __init__(
        self, message: str, status: int | None, wait: float | None = None, *, writing: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        self.passing = status is None or status >= 500 or status == 429 or wait is not None
        # A write follows a read of the same comments, so its 404 only hides a missing right.
        self.forbidden = not self.passing and (status == 403 or (writing and status == 404))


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
        self._opener = build_opener(_NoRedirects)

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
            raise ForgeError(
                message, error.code, _wait(error.headers), writing=body is not None
            ) from error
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


def _wait(headers: Message) -> float | None:
    stated = headers.get("Retry-After", "")
    return float(stated) if stated.isdecimal() else None
