"""Commands that look back over the journal, or over a file of past readings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from titerwatch.cli import options as shared
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.output import AsJson, print_json, print_records, printable, tell
from titerwatch.cli.reading_options import (
    TableReading,
    read_settings,
)
from titerwatch.core.text.units import readable

if TYPE_CHECKING:
    from titerwatch.workflows.standard_checks import CheckHistory

NOT_INTACT = 5  # the exit status
MAX_FINDINGS = 100  # that `verify` lists
MAX_CHECKS = 20  # that `checks` lists for people


@with_option_groups
def backtest(
    good: Annotated[Path, Argument(help="History of a good process, with the columns time and value.")],
    run: Annotated[Path, Argument(help="The readings to try the limits on.")],
    false_alarms: Annotated[float | None, Option(help="How many are bearable in 30 days. Default: 1.")] = None,
    charts: Annotated[list[str] | None, Option("--chart", help="cusum, ewma or shewhart; repeatable.")] = None,
    shift: Annotated[float | None, Option(help="The standard deviations to find soonest. Default: 1.")] = None,
    target: Annotated[str | None, Option(help="A set point, or `course`. Default: the learned level.")] = None,
    low: Annotated[float | None, Option(help="A specification limit.")] = None,
    high: Annotated[float | None, Option(help="Likewise.")] = None,
    *,
    reading: TableReading,
    json: AsJson = False,
) -> None:
    """Show the alarms that drift settings would have raised."""
    from titerwatch.daemon.monitoring.charts.limits import DriftSettings
    from titerwatch.daemon.monitoring.specification import Specification
    from titerwatch.workflows import backtest

    specification = None
    if low is not None or high is not None:
        specification = shared.settings_from(Specification, {"low": low, "high": high})
    drift_options = {"false_alarms": false_alarms, "charts": charts, "shift": shift, "target": target}
    drift = shared.settings_from(DriftSettings, drift_options)
    learned, alarms, days = backtest.backtest(good, run, drift, specification, read_settings(reading))
    print_records([dict(alarm) for alarm in alarms], json)
    tell(f"{len(alarms)} alarm(s) in {days:.1f} days. {printable(learned)}")


def audit(config: Path, json: AsJson = False) -> None:
    """List who changed what: the config, models, limits, batches, grab samples, lab results and users."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.reader import JournalReader

    with JournalReader.open(load_config(config).state) as journal:
        changes = [change.public() for change in journal.changes.all()]
    if not json:
        changes = [change | {"detail": _describe_detail(change["detail"])} for change in changes]
    print_records(changes, json)


def verify(config: Path, head: Annotated[str | None, Option(help="A hash that `verify` gave earlier.")] = None) -> None:
    """Check that nothing in the journal or its models was changed. Exits with 5 if anything was."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.maintenance.verification import verify_state

    verification = verify_state(load_config(config).state, head)
    if findings := verification.findings:
        print(*findings[:MAX_FINDINGS], f"The journal is NOT intact: {len(findings)} finding(s).", sep="\n")
        raise typer.Exit(NOT_INTACT)
    kept = f"{verification.kept_results} results"
    if verification.removed_results:
        kept += f"; retention has removed {verification.removed_results}"
    print(f"The journal is intact, with {kept}. Note its head elsewhere: {verification.head}")


def explain(
    config: Path,
    result: Annotated[int, Argument(min=0, max=2**62, help="Its id, as `results` and the page show it.")],
    json: AsJson = False,
) -> None:
    """Show a result's raw data, model and limits, and compute it again. Exits with 5 if that gives another value."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.reader import JournalReader
    from titerwatch.workflows.explain import explain as explain_result

    loaded = load_config(config)
    with JournalReader.open(loaded.state) as journal:
        explanation = explain_result(loaded, journal, result)
    if json:
        print_json([explanation])
    else:
        print(*map(printable, _explanation_lines(explanation)), sep="\n")
    if explanation["agrees"] is False:  # None means that it could not be computed again
        raise typer.Exit(NOT_INTACT)


def checks(config: Path, json: AsJson = False) -> None:
    """List the checks of each reference standard, and the results since the last pass where the latest has failed."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.workflows.standard_checks import check_histories

    for history in check_histories(load_config(config)):
        if json:
            print_json([history.public()])
        else:
            _print_check_history(history)


def _print_check_history(history: CheckHistory) -> None:
    """Print a source's last checks for people, and the results that they put in doubt."""
    print_records([check.public() for check in history.checks[-MAX_CHECKS:]], as_json=False, hidden=["measurement"])
    if not history.is_alarmed:
        print(f"{history.source}: in order")
        return
    print(f"{history.source}: {len(history.in_doubt)} results since the last pass are in doubt")
    columns = "id", "acquired", "batch", "sample", "analyte", "value", "quality"
    records = (result.public() for result in history.in_doubt)
    print_records([{column: record[column] for column in columns} for record in records], as_json=False)


def _describe_detail(detail: dict[str, Any]) -> str:
    """Return those parts of a change's detail that fit on a line: its texts, its times and its count of results."""
    from titerwatch.daemon.times import readable_time

    parts = {}
    for key, value in detail.items():
        if value and isinstance(value, str) and key != "basis":
            is_model_hash = key in ("live", "shadow")
            parts[key] = value[:12] if is_model_hash else value
    for key in ("start", "until", "drawn"):
        if detail.get(key):
            parts[key] = readable_time(detail[key])
    if "results" in detail:
        parts["results"] = str(detail["results"])
    return ", ".join(f"{key} {text}" for key, text in parts.items())


def _explanation_lines(explanation: dict[str, Any]) -> Iterator[str]:
    """Yield for people what `explain --json` prints."""
    yield from _result_lines(explanation["result"])
    for raw in explanation["raw"]:
        if "values" in raw:
            well = f" of well {raw['metadata']['well']}" if "well" in raw["metadata"] else ""
            yield f"Raw data{well}: {len(raw['values'])} points, SHA-256 {raw['sha256']}"
        else:
            yield f"Raw data: hash {raw['hash']}"
    yield f"Model: {explanation['model']['file'] or 'none yet'}"
    if deployed := explanation["deployed"]:
        yield f"  put in place {deployed['time']} by {deployed['user']}: {_describe_detail(deployed['detail'])}"
    yield f"Specification then: {explanation['specification'] or 'none'}"
    limits_change = explanation["limits"]
    if limits_change and limits_change["detail"]["limits"]:
        yield f"Drift limits then: set {limits_change['time']} {_describe_limits(limits_change['detail']['limits'])}"
    if recomputed := explanation["recomputed"]:
        agreement = "agrees" if explanation["agrees"] else "DOES NOT agree"
        yield f"Recomputed: {_describe_value(recomputed)}, which {agreement}"
    else:
        yield "Not recomputed: retention has removed the raw data, or they are an image and `keep_images` was off."


def _result_lines(result: dict[str, Any]) -> Iterator[str]:
    """Yield a result's value and verdict, and where and when it was measured."""
    yield f"Result {result['id']}: {result['analyte']} of {result['sample']} is {_describe_value(result)}"
    yield f"Quality: {'; '.join([result['quality'], *result['reasons']])}"
    acquired = f"{result['acquired']} (by {result['time_source']})"
    yield f"Acquired {acquired}, from {result['source']}: {result['file']}; stored {result['stored']}"
    yield f"Batch {result['batch'] or 'none'}, phase {result['phase'] or 'none'}"


def _describe_value(result: dict[str, Any]) -> str:
    """Return a result's value with any interval, or else its bound, to all their digits."""
    value, low, high = result["value"], result["low"], result["high"]
    if value is None:
        bounds = [f"{sign} {bound}" for sign, bound in ((">", low), ("<", high)) if bound is not None]
        return f"{' and '.join(bounds)} {result['unit']}".rstrip() if bounds else "not known"
    return f"{value} {result['unit']}".rstrip() + ("" if low is None else f" ({low} to {high})")


def _describe_limits(limits: dict[str, Any]) -> str:
    """Return what drift limits were learned from, their target at a batch's start, and each chart's limit."""
    _, first_target = limits["course"][0]
    rules = ", ".join(f"{rule['chart']} {rule['limit']:.3g}" for rule in limits["rules"])
    return f"from {limits['readings']} readings; target {readable(first_target)}; {rules}"
