"""Putting a report in the job's summary and in the pull request's one comment."""

import hashlib
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from registry.errors import RegistryError
from registry.forges.environment import Flags, Variables, destination, detect, pushed_commit
from registry.forges.forge import Comment, Destination, ForgeError, PullRequest
from registry.forges.summary import append_summary
from registry.redaction import Redactor
from registry.report.markdown import COMMENT_LIMIT, render_comment
from registry.report.shape import Report
from registry.retries import retry_wait
from registry.tree.plumbing import git

_COMMIT = r"[0-9a-f]{40,64}"
# Matched only at the very end, because a quoted model answer may contain a marker too.
_MARKER = re.compile(
    rf"\n<!-- registry:(?P<key>[0-9a-f]+) format=\d+ commit=(?P<commit>{_COMMIT}|none) "
    r"started=(?P<started>\d{1,20})[^\n>]* -->\s*\Z"
)
_ATTEMPTS = 3
_UNKNOWN_USER = (
    "Posted the comment, but the next run will add another, because this token may not read "
    "its own user. Give it the scope read:user."
)


class Marker(NamedTuple):
    """The hidden last line of our comment, which says which run wrote it."""

    key: str  # one for each settings file and command
    commit: str | None
    started: int  # microseconds since 1970

    @classmethod
    def of(cls, report: Report, commit: str | None) -> Self:
        key = hashlib.sha256(ascii((report.command, report.config)).encode()).hexdigest()[:16]
        return cls(key, commit if is_commit(commit) else None, _microseconds(report.started))

    @classmethod
    def read(cls, body: str) -> Self | None:
        if not (found := _MARKER.search(body[-400:])):
            return None
        commit = None if found["commit"] == "none" else found["commit"]
        return cls(found["key"], commit, int(found["started"]))

    def __str__(self) -> str:
        run = f"commit={self.commit or 'none'} started={self.started}"
        return f"<!-- registry:{self.key} format=1 {run} -->"

    def is_older_than(self, other: "Marker", head: str | None) -> bool:
        """Compare commits first and start times second, because an old job can be rerun later."""
        if self.commit and other.commit and self.commit != other.commit:
            if head in (self.commit, other.commit):
                return head == other.commit
            if _is_ancestor(self.commit, other.commit):
                return True
            if _is_ancestor(other.commit, self.commit):
                return False
        return self.started < other.started


def is_commit(text: str | None) -> bool:
    return re.fullmatch(_COMMIT, text or "") is not None


def _microseconds(started: str | None) -> int:
    """Capped at now, or a report dated in the future would block all later updates."""
    now = datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(started or "")
    except ValueError:
        moment = now
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return max(0, round(min(moment, now).timestamp() * 1_000_000))


def _is_ancestor(older: str, newer: str) -> bool:
    """Also False if there is no clone, or if it lacks either commit."""
    try:
        git(Path.cwd(), "merge-base", "--is-ancestor", older, newer)
    except RegistryError:
        return False
    return True


class PostResult(NamedTuple):
    message: str
    is_warning: bool = False


def publish(report: Report, flags: Flags, variables: Variables, *, if_changed: bool) -> PostResult:
    """With `if_changed`, a report with nothing in it only replaces an earlier comment."""
    to = destination(flags, variables)
    report = _without(report, to.token)
    kept = _summarise(_markdown(report, to, COMMENT_LIMIT), variables)
    if to.number is None:
        return PostResult(f"This run is not for a pull request, so there is no comment.{kept}")
    if to.token is None:
        message = f"No comment was posted: {to.forge.token_variables[0]} is not set."
        if detect(variables) is None:
            raise RegistryError(f"{message} Set it to a token that may comment.")
        return PostResult(message + kept, is_warning=True)

    marker = Marker.of(report, pushed_commit(report.head.commit, variables))
    link_to_run = to.run_url and report.verdict != "pass"
    footer = f"\n<sub>[Full report and log]({to.run_url})</sub>\n" if link_to_run else ""
    ending = f"{footer}\n{marker}"
    body = _markdown(report, to, to.forge.limit - len(ending.encode())) + ending
    create = not (if_changed and _is_empty(report))
    try:
        done = _retried(partial(_put, PullRequest(to, to.token), marker, body, create=create))
    except ForgeError as error:
        if error.forbidden:
            advice = f"{to.forge.permission}. A fork's run can never comment."
            return PostResult(f"No comment was posted. {error} {advice}{kept}", is_warning=True)
        raise RegistryError(f"No comment was posted. {error}{_advice(error, to)}{kept}") from error
    return done._replace(message=done.message + kept)


def _put(pull: PullRequest, marker: Marker, body: str, *, create: bool) -> PostResult:
    ours = _our_comments(pull, marker.key)
    if not ours:
        if not create:
            return PostResult("No prompt changed, so there is no comment.")
        posted = pull.create(body)
        if posted and posted.author and not posted.by_bot and not _token_has_user(pull):
            return PostResult(_UNKNOWN_USER, is_warning=True)
        return PostResult("Posted the comment.")
    head = pull.head()
    if any(marker.is_older_than(earlier, head) for _, earlier in ours):
        return PostResult("The comment shows a newer run, and was left as it is.")
    # Concurrent first runs can each post a comment. Update all, so none shows an old verdict.
    for comment, _ in ours:
        if comment.body.strip() != body:
            pull.update(comment, body)
    return PostResult("Updated the comment.")


def _token_has_user(pull: PullRequest) -> bool:
    try:
        return pull.whoami() is not None
    except ForgeError:  # the comment is posted, and a temporary error says nothing of the token
        return True


def _our_comments(pull: PullRequest, key: str) -> list[tuple[Comment, Marker]]:
    """Anyone can paste the marker, so the author must match too."""
    marked = [
        (comment, marker)
        for comment in pull.comments()
        if (marker := Marker.read(comment.body)) and marker.key == key
    ]
    if not marked:
        return []
    bots = [comment.author for comment, _ in marked if comment.by_bot]
    likeliest = min(bots, key=lambda name: name not in pull.forge.job_users, default=None)
    author = pull.whoami() or likeliest
    return [(comment, marker) for comment, marker in marked if comment.author == author]


def _retried(put: Callable[[], PostResult]) -> PostResult:
    """Each attempt searches first, so a POST whose answer was lost is found and not repeated."""
    for attempt in range(1, _ATTEMPTS):
        try:
            return put()
        except ForgeError as error:
            if not error.temporary or (wait := retry_wait(attempt, error.wait, scale=2)) is None:
                raise
            time.sleep(wait)
    return put()


def _advice(error: ForgeError, to: Destination) -> str:
    if error.status == 401:
        return f" Check {to.forge.token_variables[0]}. {to.forge.permission}."
    if error.status == 404:
        return (
            f" Check that the token can see pull request {to.number} of {to.repo}, and the API's "
            f"URL, which on your own server ends in {to.forge.api_suffix}."
        )
    return ""


def _markdown(report: Report, to: Destination, limit: int) -> str:
    commit = report.head.commit
    linked = to.web_url and commit and is_commit(commit)
    return render_comment(report, limit, partial(to.file_url, str(commit)) if linked else None)


def _without(report: Report, token: str | None) -> Report:
    """Masked before rendering, which could escape or shorten the token past recognition."""
    return Report.model_validate(Redactor([token]).data(report.model_dump())) if token else report


def _is_empty(report: Report) -> bool:
    return report.verdict == "pass" and not (report.prompts or report.findings or report.excuses)


def _summarise(markdown: str, variables: Variables) -> str:
    """Write the job summary and say how it went. A failure must not prevent the comment."""
    try:
        return " The report is in the job summary." * append_summary(markdown, variables)
    except RegistryError as error:
        return f" {error}"
