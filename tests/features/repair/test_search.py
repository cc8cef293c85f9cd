import asyncio

from hypothesis import given
from hypothesis import strategies as st

from registry.features.cause.search import RevertTests
from registry.features.repair.search import BrokenCase, smallest_undoing
from registry.report.shape import Tally

EDITS = frozenset(range(8))
# A case is broken while all the edits of any one of its groups remain.
groups = st.lists(
    st.frozensets(st.sampled_from(sorted(EDITS)), min_size=1, max_size=2), min_size=1, max_size=2
)


def passes(case, undone):
    return all(group & undone for group in case)


def search(cases):
    def broken(case):
        async def replay(undone, numbers):
            return [passes(case, undone)] * len(numbers)

        return BrokenCase(EDITS, RevertTests(replay, Tally(passed=9), Tally(failed=9), 600))

    return asyncio.run(smallest_undoing([broken(case) for case in cases])).edits


@given(st.lists(groups, min_size=1, max_size=3))
def test_every_case_passes_and_no_edit_is_undone_for_nothing(cases):
    undone = search(cases)

    assert all(passes(case, undone) for case in cases)
    assert not any(all(passes(case, undone - {edit}) for case in cases) for edit in undone)


def test_one_edit_that_two_cases_share_is_preferred_to_one_for_each():
    assert search([[{0, 7}], [{1, 7}]]) == {7}
