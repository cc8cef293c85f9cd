import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from registry.stats.intervals import sign_test


@given(st.integers(0, 1500), st.integers(0, 1500))
def test_it_is_the_binomial_tail(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(binom.sf(wins - 1, wins + losses, 0.5))
