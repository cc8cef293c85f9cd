"""Heat maps of the safe polytope, as inline SVG with no script and nothing to fetch."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from registry.escaping import visible
from registry.report.shape import Plane, PolytopeReport, Region, Side

_SIZE, _STRIP = 216, 60  # of the plot; one dimension alone is drawn as a strip
_LEFT, _TOP, _RIGHT, _BOTTOM = 44, 8, 12, 40
_INK = "#16202c"
# Orange against blue stays distinct for colour-blind readers. Only blue meets the threshold.
_BELOW = ("#d9622b", "#e88b52", "#f3b283", "#f9d5b5", "#fbeee0")
_MEETS = "#8fc1e8"
_NEAR = 0.25  # a trial is drawn solid when every other dimension is at most this strong
_LONGEST_LABEL = 32

_STYLE = """<style>
.polytope-planes{display:flex;flex-wrap:wrap;gap:.75rem 1.5rem;margin:.75rem 0}
.polytope-pair{display:flex;flex-wrap:wrap}
.polytope figure{margin:0}
.polytope figcaption{font-size:.85rem;font-weight:600;margin-left:44px}
.polytope svg{max-width:100%;height:auto;font:11px system-ui,sans-serif}
.polytope text{fill:currentColor}
.polytope-key{display:flex;flex-wrap:wrap;gap:.25rem 1.25rem;font-size:.85rem}
.polytope-key svg{vertical-align:middle;margin-right:.35rem}
</style>"""


def figures(polytope: PolytopeReport) -> str:
    """Safe HTML: a map for each pair of dimensions, base beside head, and a key."""
    sides: dict[Side, Region | None] = {"base": polytope.base, "head": polytope.head}
    pairs: dict[tuple[str, str | None], list[str]] = {}
    for side, region in sides.items():
        for plane in region.planes if region else ():
            figure = _figure(polytope, side, plane)
            pairs.setdefault((plane.across, plane.up), []).append(figure)
    if not pairs:
        return ""
    maps = "".join(f'<div class="polytope-pair">{"".join(pair)}</div>' for pair in pairs.values())
    planes = f'<div class="polytope-planes">{maps}</div>'
    return f'<div class="polytope">{_STYLE}{planes}{_key(polytope)}</div>'


def _figure(polytope: PolytopeReport, side: Side, plane: Plane) -> str:
    height = _SIZE if plane.up else _STRIP
    outer = f"{_LEFT + _SIZE + _RIGHT}", f"{_TOP + height + _BOTTOM}"
    subject = _label(plane.across) + (f" and {_label(plane.up)}" if plane.up else "")
    layers = [
        *_cells(plane, polytope.threshold, height),
        *_marks(polytope, side, plane, height),
        _hull(plane, height),
        _boundary(plane, height),
        *_axes(plane, height),
    ]
    caption = f"<figcaption>{side.capitalize()}</figcaption>" if polytope.base else ""
    return (
        f'<figure>{caption}<svg role="img" width="{outer[0]}" height="{outer[1]}" '
        f'viewBox="0 0 {" ".join(outer)}"><title>Chance of passing over {subject}</title>'
        f'<g transform="translate({_LEFT} {_TOP})">{"".join(layers)}</g></svg></figure>'
    )


def _label(name: str) -> str:
    return escape(visible(name if len(name) <= _LONGEST_LABEL else f"{name[:_LONGEST_LABEL]}…"))


def _at(x: float, y: float, height: int) -> str:
    return f"{x * _SIZE:.1f} {(1 - y) * height:.1f}"


def _colour(chance: float, threshold: float) -> str:
    if chance >= threshold:
        return _MEETS
    return _BELOW[int(len(_BELOW) * chance / threshold) if chance > 0 else 0]


def _cells(plane: Plane, threshold: float, height: int) -> Iterator[str]:
    yield '<g shape-rendering="crispEdges">'
    for position, row in enumerate(reversed(plane.chance)):
        tall, left = height / len(plane.chance), 0.0
        for colour, run in groupby(_colour(chance, threshold) for chance in row):
            wide = _SIZE * len(list(run)) / len(row)
            yield (
                f'<rect x="{left:g}" y="{position * tall:g}" width="{wide:g}" height="{tall:g}" '
                f'fill="{colour}"/>'
            )
            left += wide
    yield "</g>"


def _line(path: str, *, dashed: bool = False) -> str:
    style = 'stroke-width="1.3" stroke-dasharray="4 4"' if dashed else 'stroke-width="2.2"'
    return f'<path d="{path}" fill="none" stroke="{_INK}" stroke-linecap="round" {style}/>'


def _boundary(plane: Plane, height: int) -> str:
    steps = (f"M{_at(a, b, height)}L{_at(c, d, height)}" for a, b, c, d in plane.boundary)
    return _line("".join(steps)) if plane.boundary else ""


def _hull(plane: Plane, height: int) -> str:
    outline = "L".join(_at(x, y, height) for x, y in plane.hull)
    return _line(f"M{outline}Z", dashed=True) if outline else ""


def _symbols(passes: list[str], failures: list[str], opacity: float = 1) -> str:
    dots = "".join(f"M{place}h0" for place in passes)
    crosses = "".join(f"M{place}m-2.5-2.5l5 5m0-5l-5 5" for place in failures)
    return (
        f'<g opacity="{opacity}" stroke-linecap="round">'
        f'<path d="{dots}" stroke="#0b4f8a" stroke-width="4.5"/>'
        f'<path d="{crosses}" stroke="#5c1503" stroke-width="1.5"/></g>'
    )


def _marks(polytope: PolytopeReport, side: Side, plane: Plane, height: int) -> Iterator[str]:
    places: dict[tuple[bool, bool | None], list[str]] = {}
    for mark in polytope.marks:
        at = dict(zip(polytope.dimensions, mark.at, strict=False))
        passed: bool | None = getattr(mark, side)
        x, y = at.pop(plane.across, 0), at.pop(plane.up or "", 0.7 if passed else 0.3)
        near = max(at.values(), default=0) <= _NEAR
        places.setdefault((near, passed), []).append(_at(x, y, height))
    for near, opacity in ((False, 0.22), (True, 1)):
        yield _symbols(places.get((near, True), []), places.get((near, False), []), opacity)


def _axes(plane: Plane, height: int) -> Iterator[str]:
    yield f'<rect width="{_SIZE}" height="{height}" fill="none" stroke="#8a94a0"/>'
    for tick in (0, 0.25, 0.5, 0.75, 1):
        yield f'<text x="{tick * _SIZE:g}" y="{height + 16}" text-anchor="middle">{tick}</text>'
        if plane.up:
            yield f'<text x="-6" y="{(1 - tick) * height + 4:g}" text-anchor="end">{tick}</text>'
    title = 'text-anchor="middle" font-size="12" font-weight="600"'
    yield f'<text x="{_SIZE / 2:g}" y="{height + 33}" {title}>{_label(plane.across)}</text>'
    if plane.up:
        turned = f'transform="translate(-34 {height / 2:g}) rotate(-90)"'
        yield f"<text {turned} {title}>{_label(plane.up)}</text>"


def _key(polytope: PolytopeReport) -> str:
    def swatch(*colours: str) -> str:
        wide = 30 / len(colours)
        return "".join(
            f'<rect x="{position * wide:g}" width="{wide:g}" height="14" fill="{colour}"/>'
            for position, colour in enumerate(colours)
        )

    threshold = f"{polytope.threshold * 100:g}%"
    entries = {
        f"estimated to pass {threshold} or more": swatch(_MEETS),
        f"from 0 to under {threshold}": swatch(*_BELOW),
        "edge of the safe region (90% sure)": swatch(_MEETS) + _line("M2 7h26"),
        "inner polytope": swatch(_MEETS) + _line("M2 7h26", dashed=True),
        "passed": swatch(_MEETS) + _symbols(["15 7"], []),
        "failed": swatch(_BELOW[2]) + _symbols([], ["15 7"]),
    }
    items = "".join(
        f'<span><svg width="30" height="14" aria-hidden="true">{drawing}</svg>{meaning}</span>'
        for meaning, drawing in entries.items()
    )
    note = (
        "<span>Colours and the edge hold with the other dimensions at 0. The polytope and the "
        f"trials are projected; a trial is faint if another dimension is over {_NEAR}.</span>"
    )
    return f'<div class="polytope-key">{items}{note if len(polytope.dimensions) > 2 else ""}</div>'
