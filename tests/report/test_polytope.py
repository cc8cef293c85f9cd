import re
from xml.etree import ElementTree

from registry.report.html.polytope import figures
from registry.report.rendering import render_blocks
from registry.report.sections import polytope
from registry.report.shape import (
    Hull,
    Interval,
    Mark,
    Plane,
    PolytopeReport,
    PromptReport,
    Region,
    Tally,
)

HALF = Interval(estimate=0.5, low=0.45, high=0.55)


def prompt_with(head, base=None, dimensions=("a", "b")):
    report = PolytopeReport(base=base, head=head, dimensions=list(dimensions))
    return PromptReport(id="desk", polytope=report)


def words(prompt):
    return " ".join(render_blocks(polytope.blocks(prompt), "terminal", width=200).split())


def test_a_dimensions_name_stays_text_in_well_formed_svg():
    name = '<img src="x">&'
    plane = Plane(across=name, up="b", chance=[[0.99, 0.1]], boundary=[(0.5, 0, 0.5, 1)])
    marks = [Mark(at=[0.25, 1], head=True), Mark(at=[1, 0], head=False), Mark(at=[0.5, 0.5])]
    head = Region(coverage=HALF, planes=[plane])
    html = figures(PolytopeReport(head=head, dimensions=[name, "b"], marks=marks))
    svg = ElementTree.fromstring(re.search("<svg.*?</svg>", html)[0])
    assert name in [text.text for text in svg.iter("text")]
    assert "<img" not in html
    paths = [path.get("d") for path in svg.iter("path") if path.get("d")]
    assert [path.split("m")[0] for path in paths] == [
        "M54.0 0.0h0",  # the pass, at the top; the error is not drawn
        "M216.0 216.0",
        "M108.0 216.0L108.0 0.0",  # the boundary
    ]


def test_an_unresolved_side_claims_no_moved_limit():
    prompt = prompt_with(Region(coverage=None), Region(coverage=HALF, limits={"a": 0.6, "b": 1}))
    assert polytope.cell(prompt) == "50% → unresolved"
    assert "Run more trials" in words(prompt)
    assert "down" not in words(prompt)


def test_a_failing_origin_comes_first():
    head = Region(coverage=HALF, origin=Tally(passed=5, failed=3), failing_origins=["hours"])
    assert words(prompt_with(head)).startswith("The origin itself fails. With no mutation, 5 of 8")


def test_a_slice_is_labelled_as_one():
    hull = Hull(volume=0.4, dimensions=["a", "c", "g"])
    head = Region(coverage=HALF, limits=dict.fromkeys("abcdefg", 0.62), hull=hull)
    text = words(prompt_with(head, dimensions="abcdefg"))
    assert "safe up to a 0.62" in text
    assert "40% of the slice through a, c, g" in text
