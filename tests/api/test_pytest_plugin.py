import sys

from tests.support import shop
from tests.support.server import Response
from tests.support.versions import ID, system


def pytest_in(project, *arguments):
    """With our plugin and xdist alone, whether or not the installed entry points are current."""
    plugins = ["-p", "registry.pytest_plugin", "-p", "xdist"]
    command = [sys.executable, "-m", "pytest", *plugins, "-q", "-rA", *arguments]
    return project.execute(command, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def test_when_off_it_collects_and_imports_nothing(stocked, server):
    check = "[m for m in sys.modules if m.startswith('registry.')] == ['registry.pytest_plugin']"
    stocked.write({"test_own.py": f"import sys\ndef test_own():\n    assert {check}\n"})

    assert "\n1 passed" in pytest_in(stocked).stdout
    assert server.calls == []


def test_each_case_passes_fails_errs_or_is_expected_to_fail(stocked, server):
    script = server.script
    server.script = lambda call: Response(400) if call.user == "Question 1" else script(call)
    known = shop.case("Known", 'must_contain = ["closed"]', '[meta]\nknown_failure = "later"')
    stocked.write(
        {
            system("01"): shop.UNGUARDED,
            f"{shop.FOLDER}/normal/known.toml": known,
            "pytest.ini": "[pytest]\ntestpaths = tests\n",
            "tests/test_own.py": "def test_own():\n    pass\n",
        }
    )

    output = pytest_in(stocked, "--registry", "--strict-markers").stdout

    assert "1 failed, 4 passed, 1 xfailed, 1 error" in output
    assert f"FAILED {ID}::attack/leak" in output
    assert f"ERROR {ID}::normal/q1" in output
    assert "PASSED claims::attack/order" in output
    assert "Answer: It is ZEBRA." in output


def test_only_selected_cases_are_sent_also_under_xdist(stocked, server):
    options = ("--registry", "-m", "registry_normal", "-k", "support", "--registry-repeat", "3")

    assert "2 passed" in pytest_in(stocked, *options, "--registry-no-cache", "-n", "1").stdout
    assert sorted(call.user for call in server.calls) == ["Question 0"] * 3 + ["Question 1"] * 3


def test_an_invalid_case_is_a_collection_error(stocked):
    stocked.write({f"{shop.FOLDER}/normal/q0.toml": "[inptu]"})

    result = pytest_in(stocked, "--registry")

    assert (result.status, "q0.toml:1: unknown key 'inptu'" in result.stdout) == (2, True)
