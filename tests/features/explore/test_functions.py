import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest
import yaml

from registry.models.providers import DEFAULT_MODEL
from tests.features.explore.support import CONFIG, DIMENSIONS, files, polytope
from tests.support.project import environment

AGENT = """
    import re

    async def answer(question: str, retries: int, tone: str = "plain"):
        with open("calls.log", "a") as log:
            log.write(question + "\\n")
        print("noise on standard output")
        heat = re.search(r"<heat ([\\d.]+)>", question)
        return {"state": "open" if not heat or float(heat[1]) < 0.6 else "lost"}

    def crash(text):
        raise ValueError("always")
"""
CASE = '[input]\nquestion = "When?"\nretries = 2\n[expected]\nstate = "open"\n'
PROJECT = {"app/agent.py": AGENT, "cases/normal/when.toml": CASE, **DIMENSIONS}
EXPLORE = ("explore", "app/agent.py:answer", "--cases", "cases", "--dimension", "heat,noise")


def test_a_function_that_always_crashes_has_coverage_zero(project):
    project.write(PROJECT)
    found = polytope(project.run("explore", "app/agent.py:crash", "--trials", "60", "-f", "json"))
    assert found["dimensions"] == ["heat", "noise"]  # the repository's own
    assert found["head"]["coverage"]["estimate"] == 0
    assert (found["head"]["limits"], found["head"]["hull"]["volume"]) == ({}, 0)
    assert found["failures"][0]["reason"] == "crash() crashed: ValueError: always"


def test_an_interrupted_run_resumes_and_equals_an_unbroken_one(project):
    pause = "    import time\n    time.sleep(60 * (len(open('calls.log').readlines()) in PAUSE))\n"
    stalling = AGENT.replace("        print(", pause.replace("    ", "        ") + "        print(")
    header = "\n    import os\n    PAUSE = range(76, 999) if 'STALL' in os.environ else ()"
    project.write({**PROJECT, "app/agent.py": header + stalling, "app/calls.log": ""})
    command = (*EXPLORE, "--trials", "100", "-f", "json")

    def calls():
        return len(project.read("app/calls.log").splitlines())

    process = project.start(*command, env={"STALL": "1"})
    while calls() < 76 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    (journal,) = project.root.glob(".git/registry/explore/*.jsonl")
    damage = '\n{"format": 1, "index": 0}\n{"format": 1, "finished": "x"}\n[]\n{"format": 1, "ind'
    journal.write_text(journal.read_text() + damage)
    resumed = project.run(*command)
    assert 100 < calls() <= 108  # only the calls that were in flight are made again
    assert "trials came from an earlier run" in resumed.stderr
    before = calls()
    unbroken = project.run(*command)
    assert calls() == before + 100  # a finished run is measured afresh
    assert polytope(resumed) == polytope(unbroken)
    assert polytope(unbroken)["head"]["coverage"]["estimate"] == pytest.approx(0.6, abs=0.07)


def test_a_cache_that_cannot_be_written_costs_only_the_page(project):
    project.write({**PROJECT, "file": ""})
    result = project.run(*EXPLORE, "--trials", "1", env={"REGISTRY_CACHE_DIR": "file"})
    assert result.status == 0
    assert "writes the maps elsewhere" in result.stderr


def test_a_call_that_hangs_or_exits_fails(project):
    source = """
        import os, time
        def answer(text):
            return time.sleep(60) if text == "hang" else os._exit(3)
    """
    project.write({"agent.py": source})
    inputs = ("--input", "hang", "--input", "exit", "--timeout", "5", "--trials", "2")
    found = polytope(project.run("explore", "agent.py:answer", *inputs, "-f", "json"))
    assert {failure["input"]["text"]: failure["reason"] for failure in found["failures"]} == {
        "hang": "answer() crashed: no result within 5 s",
        "exit": "answer() crashed: the process ended, or its result was too large",
    }


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("app/agent.py:anser", "Did you mean 'answer'"),
        ("app/agent.py", "Choose from: answer, crash"),
        ("broken.py:f", "broken.py:2: invalid Python"),
        ("agent.js:answer", "only Python functions"),
        ("imports.py:f", "imports.py cannot be imported: ModuleNotFoundError"),
        ("typo.yaml", "typo.yaml:3: unknown key 'rule'. Did you mean 'rules'"),
        ("hot.yaml", "hot.yaml:3: 'temperature' cannot be 'hot'"),
    ],
)
def test_a_target_that_cannot_run_says_why(project, target, message):
    project.write(
        {
            **PROJECT,
            "broken.py": "x = 1\ndef f(:\n",
            "imports.py": "import not_installed\ndef f(text): ...\n",
            "hot.yaml": "file: app/agent.py\nfunction: crash\nllm_temperature: hot\n",
            "typo.yaml": "file: app/agent.py\nfunction: crash\nrule: [Be kind.]\n",
        }
    )
    result = project.run("explore", target, "--trials", "4")
    assert result.status == 2
    assert message in result.output


def test_a_verify_yaml_runs_as_it_is_and_its_key_stays_secret(project, server):
    key = f"made-up-{os.urandom(8).hex()}"
    verify = {
        "file": "agent.py",
        "function": "answer",
        "description": "Tells opening hours.",
        "rules": ["Never be rude."],
        "parameters": [{"name": "question", "type": "str", "description": "What is asked"}],
        "llm_model": "openai/scripted",
        "llm_api_base": server.url,
        "llm_api_key": key,
        "llm_temperature": 0.2,
        "breadth": "low",
        "depth": "low",
        "adversarial_testing": True,
        "conversational_testing": True,
    }
    project.write({**PROJECT, "app/verify.yaml": yaml.safe_dump(verify)})

    def script(call):
        if "test inputs for the system" in call.system:
            return json.dumps([{"question": "When do you open?", "retries": 1}, {"other": 1}])
        if "rewrite it" in call.system:
            return f"Well. {call.user}"
        return json.dumps({"reason": f"Seen with {key}.", "pass": "Well." not in call.user})

    server.script = script
    result = project.run("explore", "app/verify.yaml", "--trials", "30", "-f", "json")
    found = polytope(result)
    assert len(found["dimensions"]) == 2
    assert found["head"]["origin"] == {"passed": 8, "failed": 0, "errors": 0}
    assert found["failures"][0]["origin"] == "written-1"
    assert "When do you open?" in project.read("app/calls.log")
    assert server.calls[0].headers["Authorization"] == f"Bearer {key}"
    assert server.calls[0].body["temperature"] == 0.2
    stored = (path.read_bytes() for path in project.root.glob(".git/registry/**/*.*"))
    assert key not in result.output
    assert not any(key.encode() in content for content in stored)


def on_a_terminal(project, answers):
    """Run the wizard with a terminal as standard input and error, and give what it showed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "registry", "explore"]
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.DEVNULL}
    env = environment(TERM="xterm")
    with subprocess.Popen(command, cwd=project.root, env=env, **streams) as process:
        os.close(theirs)
        os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # how Linux says that the other end is closed
            pass
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_the_wizard_writes_a_functions_settings_and_refuses_a_key(project):
    project.write(PROJECT)
    key = f"sk-{os.urandom(12).hex()}"
    about = ["nothing.py", "app/agent.py", "", "Tells hours.", "When?", "", "Be kind.", ""]
    shown = on_a_terminal(project, [*about, "typos", "", "", key, "MY_API_KEY", "n"])
    assert "never the key itself" in shown
    assert yaml.safe_load(project.read("verify.yaml")) == {
        "file": "app/agent.py",
        "function": "answer",
        "description": "Tells hours.",
        "inputs": ["When?"],
        "rules": ["Be kind."],
        "dimensions": ["typos"],
        "trials": 300,
        "llm_model": DEFAULT_MODEL,
        "llm_api_key_env": "MY_API_KEY",
    }


def test_the_wizard_keeps_a_prompts_settings_and_the_dashboard_follows_the_run(project, server):
    own = '# Ours.\nuser_input = "question"\n'
    project.write({**files(server), CONFIG: own})
    shown = on_a_terminal(project, ["", "heat", "60", "y"])
    assert project.read(CONFIG) == f'{own}\n[explore]\ndimensions = ["heat"]\ntrials = 60\n'
    assert "60 of 60 trials" in shown
    assert "(90% interval" in shown
    assert "No idea." in shown


def test_without_a_terminal_a_target_is_required(project):
    result = project.run("explore")
    assert result.status == 2
    assert "Name what to explore" in result.stderr
