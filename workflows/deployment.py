"""Load and test models on the sender's side of a command, since the daemon's own process loads none."""

from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model, model_from_bytes
from titerwatch.core.predictor import Predictor, SelfAssessing
from titerwatch.daemon.commands.models import deployment_of, live_model, model_before
from titerwatch.daemon.commands.requests import Deploy, Step
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.state import JOURNAL_FILE, model_path
from titerwatch.daemon.worker.answering import facts_of
from titerwatch.daemon.worker.collector import Collector
from titerwatch.daemon.worker.messages import NO_MODEL, ModelFacts
from titerwatch.workflows.candidates.comparison import Comparison, compare, objections

FEWEST_TO_JUDGE = 20  # results in shadow, below which their share of good ones says too little


def live_predictor(config: Config, name: str) -> Predictor:
    """Return what gives a monitor's results now or, if no daemon has run it yet, what will."""
    sha256, monitor = NO_MODEL, config.monitors[name]
    if (config.state / JOURNAL_FILE).exists():
        with JournalReader.open(config.state) as journal:
            sha256 = live_model(journal, name)
    if sha256 != NO_MODEL:
        return load_model(model_path(config.state, sha256))
    if monitor.assay:
        return model_from_bytes(monitor.assay.model_file())
    return load_model(monitor.model) if monitor.model else Collector(monitor.analytes)


def live_facts(config: Config, monitor: str) -> ModelFacts:
    """Return the facts of the model that gives a monitor's results now."""
    return facts_of(live_predictor(config, monitor))


def checked_deployment(config: Config, monitor: str, step: Step, reason: str, file: Path | None) -> Deploy:
    """Return the command for one step of a deployment, once the model that it brings in is known to fit."""
    with JournalReader.open(config.state) as journal:
        path = model_path(config.state, model_before(journal, monitor)) if step == "roll back" else file
    if path:
        _fitting_model(path, live_predictor(config, monitor), monitor)
    return Deploy(monitor, step, reason, file.read_bytes() if file else b"", file.name if file else "")


def checked_promotion(config: Config, monitor: str, reason: str, file: Path | None, force: bool) -> Deploy:
    """Return the command that promotes this file, or else the candidate in shadow.

    A candidate that is mostly flagged, worse against the lab, or poor in its own validation is refused without `force`.
    """
    path, live = file or _shadow_file(config, monitor), live_predictor(config, monitor)
    candidate = _fitting_model(path, live, monitor)
    if candidate.sha256 == live.sha256:
        raise TiterwatchError(f"{monitor} runs this model already")
    with JournalReader.open(config.state) as journal:
        against = objections(compare(config, journal, monitor, live, candidate, FEWEST_TO_JUDGE))
    if isinstance(candidate, SelfAssessing):
        against += [f"in its own validation, {weakness}" for weakness in candidate.weaknesses()]
    if against and not force:
        raise TiterwatchError(f"the candidate was not promoted, as {'; and '.join(against)}. --force overrules this")
    content, name = (file.read_bytes(), file.name) if file else (b"", "")
    return Deploy(monitor, "promote", reason, content, name, checked=candidate.sha256, overruled=against)


def compare_shadow(config: Config, monitor: str) -> list[Comparison]:
    """Return how the candidate in shadow compares with the live model, for each analyte."""
    candidate, live = load_model(_shadow_file(config, monitor)), live_predictor(config, monitor)
    with JournalReader.open(config.state) as journal:
        comparisons = compare(config, journal, monitor, live, candidate)
    if not comparisons:
        raise TiterwatchError(f"{monitor} has no results from a model in shadow")
    return comparisons


def _shadow_file(config: Config, monitor: str) -> Path:
    """Return the state folder's copy of the monitor's candidate in shadow, or refuse if it has none."""
    with JournalReader.open(config.state) as journal:
        shadow = deployment_of(journal, monitor).shadow
    if shadow is None:
        raise TiterwatchError(f"{monitor} has no model in shadow")
    return model_path(config.state, shadow)


def _fitting_model(path: Path, live: Predictor, monitor: str) -> Predictor:
    """Return the model in a file. Only one of the same analytes, units and instruments can take over."""
    model = load_model(path)
    new, old = _describe_model(facts_of(model)), _describe_model(facts_of(live))
    if new != old:
        raise TiterwatchError(
            f"{path} gives {new}, but {monitor} gives {old}; name it in the config instead, and reload"
        )
    return model


def describe_inputs(facts: ModelFacts) -> str:
    """Return in words what a model reads. Models with the same words can answer for the same measurements."""
    if len(facts.inputs) > 1:
        words = " and ".join(facts.inputs)
    elif facts.is_assay:
        words = "a whole plate"
    elif facts.inputs:
        words = "a spectrum"
    else:
        words = "an image"
    if facts.specimens:
        words += f", for specimens by {facts.specimens.group} and {facts.specimens.split_by}"
    return words


def _describe_model(facts: ModelFacts) -> str:
    """Return in words what a model gives, and from what."""
    analytes = ", ".join(f"{name} in {unit}" for name, unit in sorted(facts.units.items()))
    return f"{analytes} from {describe_inputs(facts)}"
