"""docs/getting-started.md, followed step by step."""

import re

from tests.support.project import CHECKOUT


def test_from_a_prompt_in_code_to_a_block(project, server):
    guide = (CHECKOUT / "docs" / "getting-started.md").read_text(encoding="utf-8")
    prompt, shown = re.findall(r"```(?:python|text)\n(.*?)```", guide, re.DOTALL)
    (place,) = re.findall(r"^registry init (.*)", guide, re.MULTILINE)
    (case,) = re.findall(r"```toml\n(.*?)```", guide, re.DOTALL)
    (accept,) = re.findall(r"^registry accept .*", guide, re.MULTILINE)
    server.script = lambda call: "We open at 9am." if "9am" in call.system else "Who knows?"
    project.commit({"app/prompts.py": prompt})

    assert project.run("init", place, "--model", "m", "--base-url", server.url).status == 0
    project.write({"data/prompts/support/normal/opening.toml": case})
    assert project.run("test").status == 0
    project.commit()
    project.branch({"app/prompts.py": prompt.replace("We open at 9am.\n", "")})
    blocked = project.run("diff", "main..HEAD")

    assert blocked.status == 1
    assert [line for line in shown.splitlines() if line not in blocked.stdout] == []
    assert project.execute(["sh", "-c", accept]).status == 0
    assert project.run("diff", "main").status == 0
