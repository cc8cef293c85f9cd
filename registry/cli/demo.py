import argparse
import shlex
import sys
from pathlib import Path

from registry.authoring.demo import EMBEDDED_MODEL, create_demo
from registry.cli import options, reporting
from registry.engine.run import Options
from registry.engine.sides import two_revisions
from registry.tree.location import locate

_TINY = (
    "The model is SmolLM2-360M, run on your CPU (724 MB, downloaded once). It is tiny: enough to\n"
    "show a regression, and no guide to how a production model behaves.\n"
)
_NEXT = """
The repository is yours to play in:
  cd {folder}
  registry diff main..HEAD     # again, from the cache
  registry diff main           # after editing data/acme/prompts/support/
With your own model:
  registry demo --model openai/gpt-4o-mini
  registry demo --model llama3.2 --base-url http://localhost:11434/v1"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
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
    parser.set_defaults(plan=False)


def run(arguments: argparse.Namespace) -> int:
    folder = create_demo(arguments.dir, arguments.model, arguments.base_url, arguments.api_key_env)
    _say(f"Built {folder}: a guarded prompt on main, and a careless edit on a branch.")
    _say(_TINY if arguments.model == EMBEDDED_MODEL else "")
    _say("$ registry diff main..HEAD\n")
    status = reporting.finish(two_revisions(locate(folder), Options(), "main..HEAD"), arguments)
    if status == 1:
        _say("\nThat block is the demo working: in CI, diff would have exited with status 1.")
    _say(_NEXT.format(folder=shlex.quote(str(folder))))
    return 0 if status == 1 else status


def _say(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
