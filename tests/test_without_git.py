import os
import subprocess
import sys


def test_a_missing_git_is_explained_without_a_traceback(tmp_path):
    (tmp_path / ".git").mkdir()
    environment = {**os.environ, "PATH": str(tmp_path)}
    environment.pop("GIT_PYTHON_REFRESH", None)
    command = [sys.executable, "-m", "registry", "list", "--ref", "main"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "git is not installed" in done.stderr
    assert "Traceback" not in done.stderr
