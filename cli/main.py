"""The command's entry point and its list of commands."""

import io
import os
import sys

import typer

from titerwatch.cli import offline, service
from titerwatch.core.errors import TiterwatchError

app = typer.Typer(
    help="Concentrations, verdicts and drift alarms from process instruments, as they measure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(service.demo, offline.simulate, offline.inspect, offline.train, offline.predict),
    *(service.init, service.check, service.run, service.status, service.results, service.alarms),
):
    app.command()(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle BLAS threads would spin against the other pools
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without µ or ² still gets its table
    try:
        app()
    except TiterwatchError as error:
        sys.exit(f"titerwatch: {error}")
    except OSError as error:
        sys.exit(f"titerwatch: {error.filename or 'error'}: {error.strerror or error}")
