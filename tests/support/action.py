"""Runs action.yml as a runner would: its shell steps for real, and stand-ins for its `uses`."""

import re
import shutil
import sys
from dataclasses import dataclass, field

import yaml

from tests.support.project import CHECKOUT

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text(encoding="utf-8"))

# Stands for a new environment: it records what pip is asked for, and runs this checkout.
_PYTHON = f"""#!/bin/sh
# A real one cannot start without its libpython.
case "$LD_LIBRARY_PATH" in */../lib*) ;; *) echo "libpython: not found" >&2; exit 127 ;; esac
case "$3" in
  venv) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && cp "$0" "$4/bin/registry" ;;
  pip) for last; do :; done; echo "$last" >>"$RUNNER_TEMP/installed" ;;
  *) exec "{sys.executable}" "$@" ;;
esac
"""


@dataclass
class Job:
    status: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    installed: list = field(default_factory=list)
    uploaded: list = field(default_factory=list)


class Runner:
    """Keeps caches across its jobs. A pull request sees its own and the default branch's."""

    def __init__(self, folder):
        self.temp, self.caches = folder / "temp", folder / "caches"
        self.python = folder / "python"
        self.python.write_text(_PYTHON)
        self.python.chmod(0o755)
        self.jobs = 0

    def run(self, checkout, github, variables, inputs=()):
        """`github` holds the context's values by dotted name, such as "event.number"."""
        self.jobs += 1
        self._scope = "default" if github["event_name"] == "push" else "pull request"
        shutil.rmtree(self.temp, ignore_errors=True)
        self.temp.mkdir()
        values = {f"github.{name}": value for name, value in github.items()}
        values.update({"github.run_id": self.jobs, "github.run_attempt": 1})
        for name, declared in ACTION["inputs"].items():
            values[f"inputs.{name}"] = dict(inputs).get(name, _fill(declared["default"], values))
        job = Job()
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "True")
            if (job.status and "always()" not in condition) or not _evaluate(condition, values):
                continue
            given = {k: _fill(v, values) for k, v in step.get("with", step.get("env")).items()}
            if "uses" in step:
                outputs = self._use(step["uses"].partition("@")[0], given, job)
            else:
                event = {"GITHUB_EVENT_NAME": github["event_name"]}
                outputs = self._shell(step["run"], checkout, {**variables, **event, **given}, job)
            values.update({f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()})
        job.outputs = {name: _fill(out["value"], values) for name, out in ACTION["outputs"].items()}
        job.summary, job.installed = self._read("summary"), self._read("installed").splitlines()
        return job

    def _shell(self, script, checkout, variables, job):
        (self.temp / "output").write_text("")
        files = {
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
        }
        done = checkout.execute(["bash", "-eo", "pipefail", "-c", script], env=variables | files)
        job.status, job.log = done.status, job.log + done.output
        return dict(line.split("=", 1) for line in self._read("output").splitlines())

    def _use(self, action, given, job):
        if action == "actions/setup-python":
            return {"python-path": str(self.python)}
        if action == "actions/cache/restore":
            prefixes = given["restore-keys"].split()
            visible = [self.caches / scope for scope in (self._scope, "default")]
            found = (sorted(folder.glob(f"{key}*")) for folder in visible for key in prefixes)
            for saved in next(filter(None, found), [])[-1:]:
                shutil.copytree(saved, given["path"], dirs_exist_ok=True)
            return {"cache-primary-key": given["key"]}
        if action == "actions/cache/save":
            shutil.copytree(given["path"], self.caches / self._scope / given["key"])
        else:
            assert action == "actions/upload-artifact"
            job.uploaded = sorted(path.name for path in (self.temp / given["path"]).iterdir())
        return {}

    def _read(self, name):
        path = self.temp / name
        return path.read_text(encoding="utf-8") if path.exists() else ""


def _fill(text, values):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(_evaluate(found[1], values)), str(text))


def _evaluate(expression, values):
    source = expression.replace("||", "or").replace("&&", "and").replace("always()", "True")
    source = re.sub(r"\b(github|inputs|steps)\.[\w.-]+", r"value('\g<0>', '')", source)
    return eval(source.strip(), {"value": values.get})
