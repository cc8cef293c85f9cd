"""What a report says of the safe polytope. Strengths and chances run from 0 to 1."""

from registry.report.shape.common import Interval, Part, Tally


class Hull(Part):
    volume: float = 0.0
    vertices: list[list[float]] = []
    dimensions: list[str] = []  # of the vertices; past six, a slice with the others at 0


class Plane(Part):
    """Two dimensions with the others at 0, sampled for drawing."""

    across: str
    up: str | None  # None when there is only one dimension
    chance: list[list[float]]  # rows from the bottom
    boundary: list[tuple[float, float, float, float]] = []  # segments, as x1, y1, x2, y2
    hull: list[tuple[float, float]] = []  # its outline, seen along the other dimensions


class Region(Part):
    coverage: Interval | None  # None: unresolved
    limits: dict[str, float] = {}  # empty unless the origin is shown to be safe
    hull: Hull = Hull()
    weakest: list[str] = []  # every dimension, the weakest first
    trials: Tally = Tally()
    origin: Tally = Tally()  # the trials with no mutation
    failing_origins: list[str] = []  # the cases that failed among those
    planes: list[Plane] = []


class Mark(Part):
    """One trial. A side is None when it was not run or the trial had an error."""

    at: list[float]
    base: bool | None = None
    head: bool | None = None


class Failure(Part):
    """A mutated input that head got wrong."""

    trial: int
    origin: str
    at: dict[str, float]
    input: dict[str, str]  # the mutated inputs alone
    answer: str
    reason: str
    base_answer: str | None = None  # set when base passed


class Pairs(Part):
    """The trials on which two sides disagree, and their one-sided sign test."""

    broke: int
    fixed: int
    p_value: float
    alpha: float


class PolytopeReport(Part):
    base: Region | None = None
    head: Region
    difference: Interval | None = None
    pairs: Pairs | None = None
    blocks: bool = False
    dimensions: list[str] = []
    threshold: float = 0.95
    seed: int = 0
    stopped: str | None = None  # why the run ended early
    command: str | None = None  # maps head alone
    failures: list[Failure] = []  # the mildest first
    marks: list[Mark] = []
