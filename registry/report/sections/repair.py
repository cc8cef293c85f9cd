"""The repair of a blocked change, and the commit that `registry bisect` found."""

from registry.escaping import for_terminal
from registry.redaction import MASK
from registry.report.blocks import Block, Folded, Heading, Paragraph, Span, Verbatim
from registry.report.sections.wording import DisplayLimits, passes
from registry.report.shape import Culprit, Repair
from registry.wording import counted, listed


def summary(repair: Repair) -> str:
    """What it does, and what it was tested on."""
    done = [f"undoes {counted(len(repair.undone), 'edit')}"] if repair.undone else []
    done += [f"rewords {counted(len(repair.reworded), 'edit')}"] if repair.reworded else []
    if repair.kept:
        what = f"It {' and '.join(done)}, and keeps {counted(repair.kept, 'other edit')}."
    elif repair.reworded:
        what = f"It {' and '.join(done)}."
    else:
        what = "The only repair found is to undo every edit of the text."
    writer = " The writer model wrote the new text, so read it first." if repair.reworded else ""
    was_rerun = repair.restored.passed or repair.restored.failed
    reruns = f" Reruns of the broken cases: {passes(repair.restored)}." if was_rerun else ""
    lost = (
        f" It gives up what the change improved: {listed(repair.gives_up)}."
        if repair.gives_up
        else ""
    )
    return f"{what}{writer}{reruns} Tested against base on {repair.tested_on}.{lost}"


def blocks(repair: Repair | None, room: DisplayLimits) -> list[Block]:
    if repair is None:
        return []
    made: list[Block] = [Heading("Repair"), Paragraph(room.clip(summary(repair), 2))]
    # Shortened, escaped or masked, a patch would not apply.
    if for_terminal(room.clip(repair.patch, 4)) == repair.patch and MASK not in repair.patch:
        made.append(Folded("Patch, for git apply", [Verbatim(repair.patch, language="diff")]))
    if repair.command:
        made.append(Verbatim(repair.command, "Check it and apply it", "sh"))
    return made


def culprit_blocks(culprit: Culprit | None, room: DisplayLimits) -> list[Block]:
    if culprit is None:
        return []
    text: tuple[str | Span, ...] = (
        Span("Commit:", "strong"),
        " ",
        Span(culprit.commit[:12], "code"),
        f" by {room.clip(culprit.author)} on {culprit.date[:10]}: {room.clip(culprit.subject)}",
    )
    return [Paragraph(text)]
