"""A whole run: what every command that evaluates writes."""

from typing import Literal

from registry.report.shape.common import Excuse, Finding, Part, Skipped, Verdict
from registry.report.shape.judges import Calibration, JudgeReport, Risk
from registry.report.shape.polytope import PolytopeReport
from registry.report.shape.suites import SuiteReport


class Revision(Part):
    ref: str
    commit: str | None  # None: the work tree


class Usage(Part):
    calls: int = 0  # requests really sent
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # None: unknown


class Metrics(Part):
    """Means for one answer, over first-round draws. None: unknown."""

    answers: int
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    seconds: float | None = None


class PromptReport(Part):
    """One comparison. A prompt has several when a change touches several of its versions."""

    id: str
    base_version: str | None = None
    head_version: str | None = None
    verdict: Verdict = "pass"
    suites: list[SuiteReport] = []
    judges: list[JudgeReport] = []
    polytope: PolytopeReport | None = None
    risk: Risk | None = None  # head's worst, across the judges of its text
    calibration: Calibration | None = None  # when the prompt is a judge that was measured
    kind: Literal["prompt", "chain", "audit", "function"] = "prompt"
    path: str | None = None
    changes: list[str] = []  # in words, such as "text edited"
    text_diff: str = ""  # unified
    content_hash: str | None = None
    base_model: str | None = None
    head_model: str | None = None
    base_metrics: Metrics | None = None
    head_metrics: Metrics | None = None
    note: str | None = None  # such as "no baseline" or "intentionally vulnerable"


class Reason(Part):
    """One ground for the verdict, as a clause: "2 attack cases broke in support"."""

    verdict: Verdict
    text: str


class Shard(Part):
    index: int  # from 1
    count: int
    run: str  # the same for every shard of one comparison


class Report(Part):
    format: Literal[1] = 1
    verdict: Verdict
    base: Revision | None = None
    head: Revision
    usage: Usage = Usage()
    skipped: list[Skipped] = []
    findings: list[Finding] = []
    prompts: list[PromptReport] = []
    command: str = "diff"
    headline: str = ""  # the verdict's reason, without the verdict
    reasons: list[Reason] = []  # every ground, the worst first
    excuses: list[Excuse] = []
    exit_status: int = 0
    inconclusive_blocks: bool = False
    false_block_rate: float | None = None
    gated_suites: int = 0  # how many comparisons share that rate
    config: str = "registry.toml"
    started: str | None = None  # ISO 8601, UTC
    tool_version: str | None = None
    shard: Shard | None = None
