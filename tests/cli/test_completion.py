import shlex
import shutil

import pytest

from tests.support import versions
from tests.support.versions import ID


@pytest.fixture
def versioned(project, server):
    project.write({**versions.files(server), "data/prompts/s$(touch x)/user-prompt.jinja": "x"})
    return project


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("registry pro", ["promote"]),
        ("registry show s", [ID]),
        (f"registry promote {ID} ", ["01", "02", "03", "production", "staging"]),
        (f"registry render {ID} --case a", ["attack/leak"]),
        ("registry list --format ", ["terminal", "json"]),
        (f"registry test {ID} --case a", ["attack/leak"]),
        ("registry audit trace im", ["import"]),
        ("registry test --no", ["--no-cache"]),
        (f"registry show {ID}@st", [f"{ID}@staging"]),
    ],
)
def test_bash(versioned, line, offers):
    script = f"""
        eval "$(registry completion bash)"
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        _registry registry {shlex.quote(line.rpartition(" ")[2])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """

    assert versioned.execute(["bash", "-c", script]).stdout.split("\n")[:-1] == offers


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("fish", "registry completion fish | source; complete -C 'registry show s'"),
        (
            "zsh",
            'compdef() { }; compadd() { print -l ${(P)2} }; eval "$(registry completion zsh)"; '
            "words=(registry show s) CURRENT=3; _registry",
        ),
    ],
)
def test_other_shells(versioned, shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")

    assert versioned.execute([shell, "-c", script]).stdout == f"{ID}\n"
