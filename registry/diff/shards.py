"""Splitting a run's subjects over the machines of a CI matrix."""

from collections.abc import Sequence

from registry import __version__
from registry.diff.setups import Setup
from registry.hashing import digest
from registry.report.shape.run import Shard


def in_shard(subjects: Sequence[str], shard: tuple[int, int] | None) -> set[str]:
    """Dealt in turn, so that shards differ in size by one subject at most."""
    index, count = shard or (1, 1)
    return set(subjects[index - 1 :: count])


def shard_label(setup: Setup, gated: int) -> Shard | None:
    options = setup.options
    if options.shard is None:
        return None
    run = digest(
        [revision and revision.commit for revision in (setup.base_revision, setup.head_revision)],
        [(c.id, c.base and c.base.fingerprint, c.head.fingerprint) for c in setup.changes],
        [setup.location.config, sorted(options.stages), sorted(options.prompts)],
        [setup.trusted.settings.gate._asdict(), gated, __version__, options.trust_head],
    )
    return Shard(index=options.shard[0], count=options.shard[1], run=run[:16])
