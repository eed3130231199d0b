"""The command's entry point, and its commands grouped by what the user is doing."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, override

import typer
from typer.core import TyperCommand, TyperGroup

from titerwatch.cli import (
    analyses,
    assay,
    batches,
    control,
    importing,
    instruments,
    maintenance,
    offline,
    record,
    reprocess,
    service,
    spectra,
    studies,
    train,
    update,
)
from titerwatch.core.errors import TiterwatchError

if TYPE_CHECKING:
    from typer._click import HelpFormatter
    from typer._click.core import Context

_OPERATING = "Run (alarms, batches and models)"
# docs/reference/commands.md has the same headings.
_COMMANDS_BY_HEADING: dict[str, list[Callable[..., None]]] = {
    "Start": [service.demo, offline.simulate, offline.inspect, offline.formats],
    "Calibrate": [
        train.train,
        offline.predict,
        assay.assay,
        studies.compare,
        studies.validate,
        update.update,
        studies.transfer,
        importing.import_,
    ],
    "Calibrate (image analyses)": [analyses.deconvolve, analyses.compare_mass, analyses.volume],
    "Run (the daemon)": [service.init, service.check, service.run, service.reload, service.status, control.user],
    _OPERATING: [
        service.alarms,
        control.acknowledge,
        control.shelve,
        control.learn,
        control.set_point,
        record.backtest,
        record.checks,
        batches.batch,
        batches.batches,
        batches.report,
        batches.review,
        control.sampled,
        control.lab,
    ],
    "Run (the record)": [
        service.results,
        spectra.spectra,
        record.explain,
        record.audit,
        record.verify,
        reprocess.reprocess,
        maintenance.backup,
        maintenance.restore,
        maintenance.qualify,
    ],
    "Connect": [instruments.record, instruments.keys, maintenance.resend, maintenance.write_off],
}


class _GroupedHelp(TyperGroup):
    """The top command, whose --help lists the commands under headings.

    Typer can do this itself only through rich, whose import would slow --help down.
    """

    @override
    def format_commands(self, ctx: Context, formatter: HelpFormatter) -> None:
        """Write a section for each heading, with the first sentence of each of its commands' help."""
        name_width = max(len(name) for name in self.commands)
        for heading in _COMMANDS_BY_HEADING:
            rows = [
                (name.ljust(name_width), command.get_short_help_str(limit=sys.maxsize))
                for name, command in self.commands.items()
                if isinstance(command, TyperCommand | TyperGroup) and command.rich_help_panel == heading
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedHelp,
    help="Concentrations, particle counts, verdicts and drift alarms from process instruments, as they measure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for heading, commands in _COMMANDS_BY_HEADING.items():
    for command in commands:
        name = command.__name__.removesuffix("_").replace("_", "-")  # no function can be called `import`
        app.command(name, rich_help_panel=heading)(command)
app.add_typer(control.model, name="model", rich_help_panel=_OPERATING)


def main() -> None:
    """Run the command that the arguments name, and turn a user's mistake into one line on standard error."""
    # Idle threads that spin slow training down tenfold when a daemon runs on the same cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without µ or ² still gets its table
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files and processes go too
    if sys.argv[1:2] != ["run"]:
        # A short command would otherwise spend a fifth of its time collecting garbage among the libraries' objects.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        app()
    except TiterwatchError as error:
        sys.exit(f"titerwatch: {error}")
    except OSError as error:
        sys.exit(f"titerwatch: {error.filename or 'error'}: {error.strerror or error}")
