"""Tokens or cost that grew past `gate.max_growth`."""

from registry.report.sections.wording import dollars
from registry.report.shape import Growth


def sentence(subject: str, growth: Growth) -> str:
    base, head = (
        dollars(mean * 1000) if growth.measure == "cost" else f"{mean * 1000:,.0f}"
        for mean in (growth.base, growth.head)
    )
    share = f"by {growth.head / growth.base - 1:,.0%}" if growth.base else "from nothing"
    return (
        f"the {growth.measure} of {subject} grew {share}, past max_growth of {growth.limit:,.0%} "
        f"({base} → {head} for 1,000 requests)"
    )
