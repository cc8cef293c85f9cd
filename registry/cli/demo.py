import argparse
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from registry.authoring.demo import EMBEDDED_MODEL, create_demo
from registry.cli import options, reporting
from registry.engine.pipeline import evaluate
from registry.engine.run import Options
from registry.engine.runner import shown_progress
from registry.engine.sides import two_revisions
from registry.tree.location import locate

_TINY = (
    "The model is SmolLM2-360M, run on your CPU (724 MB, downloaded once). It is tiny: enough to\n"
    "show a regression, and no guide to how a production model behaves.\n"
)
_NEXT = """
The repository is yours to play in. To repair the branch and keep its harmless edit:
  cd {folder}
  {registry} fix main..HEAD --apply
To test that repair, or any edit of your own under data/acme/prompts/support/:
  {registry} diff main
To see which lines of the prompt its cases test:
  {registry} cover
With a model of your own:
  {registry} demo --model llama3.2 --base-url http://localhost:11434/v1"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action=options.OneModel,
        default=EMBEDDED_MODEL,
        metavar="NAME",
        help="the model to use (default: a small one that runs on your CPU)",
    )
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument(
        "--api-key-env", metavar="NAME", help="the environment variable that holds the API key"
    )
    parser.add_argument("--dir", type=Path, help="where to build it (default: a temporary folder)")
    options.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    folder = create_demo(arguments.dir, arguments.model, arguments.base_url, arguments.api_key_env)
    _say(f"Built {folder}: a guarded prompt on main, and a careless edit on a branch.")
    _say(_TINY if arguments.model == EMBEDDED_MODEL else "")
    _say("$ registry diff main..HEAD\n")
    with shown_progress() as progress:
        evaluation = two_revisions(locate(folder), Options(), "main..HEAD")
        report = evaluate(evaluation, options.warn, progress)
    command = _this_command()
    for case in (c for prompt in report.prompts for suite in prompt.suites for c in suite.cases):
        case.reproduce = case.reproduce and command + case.reproduce.removeprefix("registry")
    if report.repair and report.repair.command:
        report.repair.command = command + report.repair.command.removeprefix("registry")
    status = reporting.show(report, arguments)
    if status == 1:
        _say("\nThat block is the demo working: in CI, diff would have exited with status 1.")
    _say(_NEXT.format(folder=shlex.quote(str(folder)), registry=command))
    return 0 if status == 1 else status


def _this_command() -> str:
    """How to run this copy of registry from any folder. `make demo` does not put it on the PATH."""
    script = Path(sysconfig.get_path("scripts"), "registry")
    if (found := shutil.which("registry")) and Path(found).resolve() == script.resolve():
        return "registry"
    return shlex.join([str(script)] if script.is_file() else [sys.executable, "-m", "registry"])


def _say(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
