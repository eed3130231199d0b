"""Which model each monitor runs, and which it tries in shadow. A model is known by its SHA-256."""

from pathlib import Path
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.requests import Deploy
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.state import keep_model
from titerwatch.daemon.worker.messages import NO_MODEL, Deployment

SHOWN_DIGITS = 12  # of a model's hash, in a reply


class ConfiguredModels(NamedTuple):
    """The models that a config starts with."""

    deployments: dict[str, Deployment]  # by monitor
    changed: list[str]  # the monitors whose model file is not the one on record


def deployment_of(journal: JournalReader, monitor: str) -> Deployment:
    """Return a monitor's live model and its candidate in shadow, as the audit log last has them."""
    if not (change := journal.changes.last("model", monitor)):
        raise TiterwatchError(f"{monitor} has no model yet; start the daemon once")
    return Deployment(change.detail["live"], change.detail["shadow"])


def live_model(journal: JournalReader, monitor: str) -> str:
    """Return a monitor's live model; or `NO_MODEL`, if it collects or no daemon has run it yet."""
    return deployment_of(journal, monitor).live if journal.changes.last("model", monitor) else NO_MODEL


def configured_deployments(config: Config, journal: JournalReader) -> ConfiguredModels:
    """Copy the config's models into the state folder, and return what to run.

    A promotion or a shadow stands until the file that the config names has changed.
    """
    deployments, changed = {}, []
    for name, monitor in config.monitors.items():
        content = monitor.model_file()
        sha256 = NO_MODEL if content is None else keep_model(config.state, content)
        before = journal.changes.last("model", name, step="config")
        if before and before.detail["live"] == sha256:
            deployments[name] = deployment_of(journal, name)
        else:
            deployments[name] = Deployment(sha256)
            changed.append(name)
    return ConfiguredModels(deployments, changed)


def note_deployment(
    journal: Journal,
    monitor: str,
    deployment: Deployment,
    user: str,
    *,
    step: str,
    reason: str = "",
    file: str = "",
    overruled: str = "",
) -> None:
    """Put a monitor's models in the audit log. `step` is that of a `Deploy` command, or else "config"."""
    detail = {"live": deployment.live, "shadow": deployment.shadow, "step": step, "reason": reason, "file": file}
    if overruled:
        detail["overruled"] = overruled
    journal.changes.add(user, "model", monitor, detail)


def deploy(journal: Journal, state: Path, command: Deploy, user: str) -> str:
    """Record the models that a command leaves its monitor with, and return the reply."""
    monitor = command.monitor
    before = deployment_of(journal, monitor)
    candidate = keep_model(state, command.model) if command.model else before.shadow
    if command.step == "stop shadow":
        after = Deployment(before.live)
    elif command.step == "roll back":
        after = Deployment(model_before(journal, monitor))
    elif candidate is None:
        raise TiterwatchError(f"{monitor} has no model in shadow")
    elif candidate == before.live:
        raise TiterwatchError(f"{monitor} runs this model already")
    elif command.step == "shadow":
        after = Deployment(before.live, shadow=candidate)
    elif command.checked not in (None, candidate):
        raise TiterwatchError(f"another candidate has just gone into shadow on {monitor}; compare it first")
    else:
        after = Deployment(candidate)
    note_deployment(
        journal,
        monitor,
        after,
        user,
        step=command.step,
        reason=command.reason,
        file=command.file,
        overruled="; ".join(command.overruled),
    )
    reply = f"{monitor} runs {after.live[:SHOWN_DIGITS] or 'no model'}"
    if after.shadow:
        reply += f", with {after.shadow[:SHOWN_DIGITS]} in shadow"
    return reply


def model_before(journal: JournalReader, monitor: str) -> str:
    """Return the model that a roll-back would return to. Each roll-back undoes one more change."""
    live_models: list[str] = []  # oldest first, without those that were rolled back
    for change in journal.changes.of_kind("model", monitor):
        if change.detail["step"] in ("config", "promote"):
            live_models.append(change.detail["live"])
        elif change.detail["step"] == "roll back":
            live_models.pop()
    if len(live_models) < 2 or live_models[-2] == NO_MODEL:
        raise TiterwatchError(f"{monitor} has had no earlier model")
    return live_models[-2]
