from itertools import count

from registry.report.answers import fit_answers
from registry.report.rendering import render
from registry.report.stored import load_report
from tests.support.summaries import CONFIG, REWORDED, SYSTEM, files


def test_the_page_holds_every_answer_up_to_its_size(project, server):
    numbers = count()
    made = files(
        server, 10, gate="screen.normal = 2", writer=lambda call: f"Note, answer <{next(numbers)}>"
    )
    project.commit({**made, CONFIG: 'checks.must_contain = ["Note"]'})
    project.branch({SYSTEM: REWORDED})
    project.diff("-o", "../run.json")
    report = load_report(project.root.parent / "run.json")

    def readable():
        page = render(report, "html")
        return page, sum(f"answer &lt;{number}&gt;" in page for number in range(40))

    assert (len(server.calls), readable()[1]) == (40, 40)
    assert render(report, "markdown").count("answer &lt;") == 6
    fit_answers(report, most=1000)
    page, kept = readable()
    assert 6 < kept < 40 and f"{40 - kept} answers left out" in page
