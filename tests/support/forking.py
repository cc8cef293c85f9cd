"""Runs `python -m registry` in a new process that already has the slow libraries imported.

Importing them is most of a short command, and the tests run over a thousand. None of registry's own
modules is loaded beforehand, so each command still starts from nothing.
"""

import atexit
import multiprocessing
import os
import re
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

# The interpreter or a library reads these when it starts, so a test that sets one needs a real start.
_READ_AT_START = re.compile(r"PATH$|PYTHON|SSL_|LANG|LC_|TZ$|TMPDIR$")


def can_fork(variables):
    return sys.platform == "linux" and not any(map(_READ_AT_START.match, variables))


def run_forked(arguments, folder, variables, stdin):
    """Returns the exit status, standard output and standard error."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "tests.support.preloaded"])
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin, encoding="utf-8")
        process = context.Process(target=_command, args=(arguments, folder, variables, streams))
        process.start()
        process.join(600)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(f"registry {arguments} did not end")
        return process.exitcode, *(path.read_text(encoding="utf-8") for path in streams[1:])


def _command(arguments, folder, variables, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
        os.set_inheritable(number, True)
        errors = "backslashreplace" if name == "stderr" else "strict"
        mode = "w" if number else "r"
        setattr(sys, name, os.fdopen(number, mode, encoding="utf-8", errors=errors, closefd=False))
    sys.dont_write_bytecode = False
    sys.argv[1:] = arguments
    try:
        runpy.run_module("registry", run_name="__main__", alter_sys=True)
    except Exception:
        traceback.print_exc()
        raise SystemExit(1) from None
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them
