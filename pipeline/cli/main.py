"""`python -m pipeline`: parse the command, and hand it to a single run or a sweep."""

import os
import sys
from typing import NoReturn

from pipeline.cli.command import Command
from pipeline.cli.implied import with_implied_choices
from pipeline.cli.messages import USER_ERRORS, explain
from pipeline.cli.running import quieten_libraries
from pipeline.cli.single_run import run_once
from pipeline.common.config import CONF
from pipeline.common.errors import InputError


def main() -> None:
    arguments = sys.argv[1:]
    if {"-h", "--help"} & set(arguments):  # Hydra's own help takes a second to list the groups.
        print((CONF / "help.txt").read_text(encoding="utf-8"), end="")
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, for us to shorten.
    quieten_libraries()
    try:
        command = Command.parse(arguments)
    except InputError as error:
        _fail(str(error))
    try:
        command = with_implied_choices(command)
        _carry_out(command, arguments)
    except USER_ERRORS as error:
        _fail(explain(error, command))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _carry_out(command: Command, arguments: list[str]) -> None:
    if command.question:
        command.through_hydra(lambda _: None, *command.overrides, *command.launcher, *command.question)
    elif command.sweeping:
        from pipeline.cli.sweeps.sweep import sweep  # A single run starts sooner without it.

        sys.exit(0 if sweep(command, arguments) else 1)
    else:
        run_once(command)


def _fail(message: str) -> NoReturn:
    sys.exit(f"error: {' '.join(message.split())}")
