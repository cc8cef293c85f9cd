"""`registry fix`: the smallest repair of a blocked change that passes the whole gate."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from registry.engine.pipeline import execute_jobs, schedule
from registry.engine.rewriting import Files
from registry.engine.run import JobResults, Run, Warn
from registry.engine.runner import Progress, Runner
from registry.errors import InvalidFiles, RegistryError
from registry.features.cause.search import Undone, minimal
from registry.features.repair.rewording import confirmed_rewordings
from registry.features.repair.search import Undoing, smallest_undoing
from registry.features.repair.trial import BlockedChange, lost_gains
from registry.report.merging import masked
from registry.report.shape import Report, Tally, Usage
from registry.wording import listed

_ROUNDS = 5  # a repair can uncover further broken cases, as the gate names only the first few
_SECOND_LOOK = 3  # first-round samples of each case
_IN_FULL = "the whole gate"


@dataclass
class Fix:
    report: Report  # of the change as it stands. Its `repair` has secrets masked
    files: Files = field(default_factory=dict)  # the new text of each repaired file
    tested: Files = field(default_factory=dict)  # their texts before it
    patch: str = ""
    why_not: str = ""  # for a blocked change with no repair
    notes: list[str] = field(default_factory=list)


async def fix(run: Run, warn: Warn, progress: Progress) -> Fix:
    async with run.opened(warn) as run:
        runner = Runner(progress)
        report, results = await execute_jobs(run, schedule(run), runner, follow_up=False)
        if report.verdict in ("pass", "inconclusive"):
            # One first-round sample can miss a flaky break that CI, with its own samples, found.
            run = replace(run, options=replace(run.options, repeat=_SECOND_LOOK))
            report, results = await execute_jobs(run, schedule(run), runner, follow_up=False)
        found = Fix(report)
        if report.verdict == "block":
            await _Repairer(BlockedChange(run, runner), found).repair(results)
            report.usage = Usage(**asdict(run.resources.pool.spending))
        return found


class _Repairer:
    def __init__(self, blocked: BlockedChange, found: Fix) -> None:
        self._blocked, self._found = blocked, found
        # Makes the broken cases pass, though it may cost a case that the change adds.
        self._sufficient_for_cases: Undoing | None = None
        self._gates: dict[tuple[tuple[str, str], ...], tuple[Report, JobResults]] = {}

    async def repair(self, results: JobResults) -> None:
        blocked, edits = self._blocked, self._blocked.edits
        if not edits:
            return self._give_up("the change edits no text that base also has")
        blocked.note_regressions(results)
        undoing = await self._smallest_undoing()
        if guilty := undoing or self._sufficient_for_cases:
            async for reworded, restored in confirmed_rewordings(
                blocked, guilty.edits, self._found.report, self._found.notes
            ):
                undone = guilty.edits.difference(reworded)
                if await self._passes(undone, reworded) and self._keeps_gains(undone, reworded):
                    return self._settle(undone, reworded, restored)
                self._found.notes.append("A rewording by the writer did not pass the gate.")
        if undoing:
            self._settle(undoing.edits, {}, undoing.restored)
        return None

    async def _smallest_undoing(self) -> Undoing | None:
        blocked, edits = self._blocked, self._blocked.edits
        assert edits is not None
        found = Undoing(frozenset(), Tally())
        for _ in range(_ROUNDS if blocked.regressions else 0):
            searched = await smallest_undoing(
                [each.search for each in blocked.regressions.values()]
            )
            if searched is None:
                self._give_up("no set of edits was confirmed to make the broken cases pass again")
                return None
            self._sufficient_for_cases = found = searched
            if await self._passes(found.edits):
                return found
            if not blocked.note_regressions((await self._gate(found.edits))[1]):
                break
        # What still blocks is no single case, so only the gate itself can steer the search.
        rest = sorted(set(range(len(edits))) - found.edits)
        if rest and await self._passes(found.edits.union(rest)):
            return found._replace(
                edits=found.edits | await minimal(rest, found.edits, self._passes)
            )
        report, _ = await self._gate(found.edits.union(rest))
        self._give_up(f"with every edit undone, the change still does not pass: {report.headline}")
        return None

    async def _gate(
        self, undone: Undone, reworded: Mapping[int, str] = {}
    ) -> tuple[Report, JobResults]:
        """Raises InvalidFiles."""
        assert self._blocked.edits is not None
        files = self._blocked.edits.files(undone, reworded)
        if (key := tuple(files.items())) not in self._gates:
            run, runner = self._blocked.with_files(files), self._blocked.runner()
            self._gates[key] = await execute_jobs(run, schedule(run), runner, follow_up=False)
        return self._gates[key]

    async def _passes(self, undone: Undone, reworded: Mapping[int, str] = {}) -> bool:
        """A gap that the change had anyway, such as a prompt with no cases, is not the repair's."""
        try:
            report, _ = await self._gate(undone, reworded)
        except InvalidFiles:
            return False
        if report.verdict == "error":
            raise RegistryError(f"A repair could not be tested: {report.headline}.")
        gaps = [reason for reason in self._found.report.reasons if reason.verdict == "inconclusive"]
        return all(reason.verdict == "pass" or reason in gaps for reason in report.reasons)

    def _keeps_gains(self, undone: Undone, reworded: Mapping[int, str]) -> bool:
        assert self._blocked.edits is not None
        after, _ = self._gates[tuple(self._blocked.edits.files(undone, reworded).items())]
        return not lost_gains(self._found.report.prompts, after.prompts)

    def _settle(self, undone: Undone, reworded: Mapping[int, str], restored: Tally) -> None:
        blocked, found = self._blocked, self._found
        assert blocked.edits is not None
        found.files = blocked.edits.files(undone, reworded)
        after, _ = self._gates[tuple(found.files.items())]
        repair = blocked.repair(undone, reworded, restored, _IN_FULL)
        repair.gives_up = lost_gains(found.report.prompts, after.prompts)
        found.patch = repair.patch
        found.tested = blocked.edits.sources
        found.report.repair, found.why_not = masked(repair, blocked.run.resources.redactor), ""

    def _give_up(self, why: str) -> None:
        changes = self._blocked.run.changes
        others = dict.fromkeys(name for change in changes for name in change.changed_settings)
        also = f". It also changes the {listed(others)}, which fix leaves alone" if others else ""
        self._found.why_not = why + also
