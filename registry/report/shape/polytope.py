"""What a report says of the safe polytope."""

from registry.report.shape.common import Interval, Part


class Hull(Part):
    volume: float
    vertices: list[list[float]]


class Region(Part):
    coverage: Interval | None  # None: unresolved
    limits: dict[str, float]
    hull: Hull


class PolytopeReport(Part):
    base: Region | None = None
    head: Region
    difference: Interval | None = None
