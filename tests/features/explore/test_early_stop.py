import pytest

from tests.support import shop

TABLE = '[explore]\ndimensions = ["typos", "casing"]\n'


@pytest.mark.parametrize(("stated", "trials"), [("", 100), ("trials = 140", 140)])
def test_sides_that_agree_stop_early_unless_trials_is_set(project, server, stated, trials):
    project.commit({**shop.files(server), f"{shop.FOLDER}/prompt.toml": TABLE + stated})
    project.branch({shop.SYSTEM: shop.REWORDED})

    planned, report = project.diff("--plan").json, project.diff().json

    assert (report["verdict"], report["findings"]) == ("pass", [])
    assert len(report["prompts"][0]["polytope"]["marks"]) == trials
    assert planned["calls"] == 2 * (trials + 2 + 3)
