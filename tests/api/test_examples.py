"""The documentation's examples and the notebooks, run as they are written."""

import re
import sys

import pytest

from tests.support.project import CHECKOUT


def blocks(page, language):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_python_page(stocked):
    result = stocked.execute([sys.executable, "-c", "\n".join(blocks("python.md", "python"))])

    assert (result.status, result.stderr) == (0, "")
    assert re.fullmatch(r"shop/support 01 \w{16}\nj1-over-permissive 5 \[\]\n", result.stdout)


def test_the_chains_page(stocked):
    pipeline, case, _ = blocks("chains.md", "toml")
    stocked.write(
        {
            "data/claims/pipeline.toml": pipeline,
            "data/claims/attack/page.toml": case,
            "data/claims/prompts/route/user-prompt.jinja": "{{ priority }}: {{ story }}",
        }
    )

    assert stocked.run("validate").status == 0


def test_the_registry_page(stocked):
    """All but the first block, which needs an editor, and is the first test of init."""
    result = stocked.execute(["sh", "-ec", "\n".join(blocks("registry.md", "sh")[1:])])

    assert result.status == 0, result.output
    assert "production 02 → 01" in result.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [("evaluate", "attack/staff-word: 0 of 3 passed"), ("judge", "j1-over-permissive 5 1")],
)
def test_a_notebook(stocked, server, name, expected):
    script = f"""
import nbclient, nbformat
notebook = nbformat.read({str(CHECKOUT / "examples/notebooks" / name)!r} + ".ipynb", 4)
nbclient.NotebookClient(notebook, timeout=120).execute()
print("".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ())))
"""
    model = {"MODEL_NAME": "scripted", "MODEL_BASE_URL": server.url}

    result = stocked.execute([sys.executable, "-c", script], env=model)

    assert result.status == 0, result.stderr
    assert expected in " ".join(result.stdout.split())
