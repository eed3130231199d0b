"""`init` and `check`: write a first config, and hold one against the folders, models and secrets that it names.

A mistake is a line that names its key and its fix. A reload runs this module as a program, since it loads the models.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import PROBABILITY
from titerwatch.daemon.commands.lab.joining import units_differ
from titerwatch.daemon.config.file import Config, ConfigError, Document, entries, parse_config, read_yaml
from titerwatch.daemon.config.messages import suggestion
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.outputs import Outputs
from titerwatch.daemon.plant.catalogue import catalogue, path_mistakes
from titerwatch.daemon.state import share_mistake
from titerwatch.daemon.worker.messages import ModelFacts
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.folder import FolderSettings
from titerwatch.drivers.sources.registry import AnySource


def write_example(path: Path) -> None:
    """Write the commented config, and make the folder that it watches."""
    if path.exists():
        raise TiterwatchError(f"{path} already exists; name another file")
    (path.parent / "incoming").mkdir(parents=True, exist_ok=True)
    path.write_bytes(resources.files("titerwatch.daemon.config").joinpath("example.yaml").read_bytes())


def check_config(path: Path, tries_tags: bool = False) -> Config:
    """Return the config, or raise one error that lists every mistake.

    Each part that has the right shape is checked, whatever is wrong elsewhere. `tries_tags` contacts the plant's
    server, which a start or a reload must not depend on.
    """
    document, folder = read_yaml(path), path.absolute().parent
    config, mistakes = parse_config(document, path)
    for name, source in entries(document, "sources").items():
        mistakes += _source_mistakes(name, source, folder)
    for name, monitor in entries(document, "monitors").items():
        mistakes += _model_mistakes(name, monitor, folder)
    with suppress(ValidationError):  # `parse_config` has reported it
        mistakes += output_mistakes(Outputs.model_validate(document.get("outputs", {}), context={"folder": folder}))
    if config is not None:
        mistakes += state_mistakes(config) + server_mistakes(config) + _plant_mistakes(config, tries_tags)
        for name, lab_folder in config.lab.folders.items():
            mistakes += _under(f"lab.folders.{name}", lab_folder.source.mistakes())
    if config is None or mistakes:
        raise ConfigError(path, mistakes)
    return config


def _source_mistakes(name: str, source: Document, folder: Path) -> list[str]:
    """Return a mistake for each of a source's files and folders that is missing or cannot be read."""
    try:
        settings = TypeAdapter(AnySource).validate_python(source, context={"folder": folder})
    except ValidationError:  # `parse_config` has reported it
        return []
    return _under(f"sources.{name}", _side_file_mistakes(settings) | settings.mistakes())


def _side_file_mistakes(settings: ReadSettings) -> dict[str, str]:
    """Return, by key, why a source's plate map or its dark, reference or standard spectrum cannot be read."""
    from titerwatch.daemon.worker.standard_check import any_spectrum
    from titerwatch.drivers.formats import mean_spectrum
    from titerwatch.drivers.sheets.plate_maps import read_map

    mistakes = {}
    standard = settings.standard.spectrum if settings.standard else None
    for key, path, read in (
        ("plate_map", settings.plate_map, read_map),
        ("dark", settings.dark, mean_spectrum),
        ("reference", settings.reference, mean_spectrum),
        ("standard.spectrum", standard, any_spectrum),
    ):
        try:
            if path:
                read(path, ReadSettings(decimal=settings.decimal))
        except TiterwatchError as error:
            mistakes[key] = str(error)
    return mistakes


def _model_mistakes(name: str, monitor: Document, folder: Path) -> Iterator[str]:
    """Load a monitor's model, and yield why that fails or where the monitor's keys do not fit it."""
    if not isinstance(monitor.get("model"), str):
        with suppress(ValidationError):  # `parse_config` has reported it
            settings = Monitor.model_validate(monitor, context={"folder": folder})
            if settings.assay or settings.analytes:
                yield from monitor_mistakes(name, settings, _facts(settings))
        return
    path = folder / Path(monitor["model"]).expanduser()
    try:
        facts = _facts_in(path)
        yield from _limit_mistakes(name, entries(monitor, "limits"), facts.units)
        with suppress(ValidationError):  # `parse_config` has reported it
            yield from _fit_mistakes(name, Monitor.model_validate(monitor, context={"folder": folder}), facts)
    except TiterwatchError as error:
        hint = "" if path.exists() else "; `titerwatch train` makes a model"
        yield f"monitors.{name}.model: {error}{hint}"


def _facts(monitor: Monitor) -> ModelFacts:
    """Return what the daemon would know of a monitor's model, its assay or its collecting."""
    # The daemon's own process stays free of the heavy libraries.
    from titerwatch.core.model_file import model_from_bytes
    from titerwatch.daemon.worker.answering import facts_of
    from titerwatch.daemon.worker.collector import Collector

    if monitor.model:
        return _facts_in(monitor.model)
    return facts_of(model_from_bytes(monitor.assay.model_file()) if monitor.assay else Collector(monitor.analytes))


def _facts_in(path: Path) -> ModelFacts:
    """Load the model in a file, and return what the daemon would know of it."""
    from titerwatch.core.model_file import load_model
    from titerwatch.daemon.worker.answering import facts_of

    return facts_of(load_model(path))


def _plant_mistakes(config: Config, tries_tags: bool) -> list[str]:
    """Return a mistake for each of `plant`'s keys that names nothing of ours, and for each tag that cannot be used."""
    if config.plant is None:
        return []
    by_file: dict[object, ModelFacts] = {}  # vessels share a model, which is loaded once
    models = {}
    try:
        for name, monitor in config.monitors.items():
            if (file := monitor.model or name) not in by_file:
                by_file[file] = _facts(monitor)
            models[name] = by_file[file]
    except TiterwatchError:  # `_model_mistakes` has reported it
        return []
    mistakes = list(path_mistakes(config, models))
    if tries_tags and not config.plant.mistakes():
        from titerwatch.daemon.plant.link.trial import tag_mistakes  # its library is an extra

        mistakes += tag_mistakes(config.plant, catalogue(config, models))
    return mistakes


def monitor_mistakes(name: str, monitor: Monitor, facts: ModelFacts) -> list[str]:
    """Return a mistake for each of a monitor's keys that does not fit its model."""
    return [*_limit_mistakes(name, monitor.limits, facts.units), *_fit_mistakes(name, monitor, facts)]


def _limit_mistakes(monitor: str, limited: Iterable[str], analytes: Iterable[str]) -> list[str]:
    """Return a mistake for each analyte that has limits, but is not among the model's."""
    return [
        f"monitors.{monitor}.limits.{analyte}: the model has no such analyte; {suggestion(analyte, analytes)}"
        for analyte in limited
        if analyte not in analytes
    ]


def _fit_mistakes(name: str, monitor: Monitor, facts: ModelFacts) -> Iterator[str]:
    """Yield a mistake for each other key that names an instrument, class or analyte that the model lacks."""
    if len(facts.inputs) > 1 and set(monitor.sources.values()) != set(facts.inputs):
        example = ", ".join(f"{instrument}: SOURCE" for instrument in facts.inputs)
        yield f"monitors.{name}.sources: the model reads {' and '.join(facts.inputs)}; write {{{example}}}"
    classes = [analyte for analyte, unit in facts.units.items() if unit == PROBABILITY]
    for label in monitor.alarm_classes:
        if label not in classes:
            fix = suggestion(label, classes) if classes else "it is no classifier, so use `limits`"
            yield f"monitors.{name}.alarm_classes: the model has no class {label}; {fix}"
    target = monitor.drift.target
    analytes_by_key: dict[str, Iterable[str]] = {
        "bias_limits": monitor.bias_limits,
        "controls": [control.analyte for control in monitor.controls if control.analyte],
        "priorities": [key.rpartition("/")[0] for key in monitor.priorities if "/" in key],
        "drift.target": target if isinstance(target, dict) else (),
    }
    for phase, settings in monitor.phases.items():
        analytes_by_key[f"phases.{phase}"] = [*settings.limits, *settings.set_points]
        if settings.set_points and target == "course":
            yield f"monitors.{name}.phases.{phase}.set_points: a course has no set points; remove one or the other"
    for key, analytes in analytes_by_key.items():
        for analyte in sorted(set(analytes) - facts.units.keys()):
            yield f"monitors.{name}.{key}: the model has no analyte {analyte}; {suggestion(analyte, facts.units)}"
    if isinstance(target, float) and len(facts.units) > 1:
        yield f"monitors.{name}.drift.target: the model has several analytes; write {{ANALYTE: NUMBER}}"
    for analyte, unit in monitor.analytes.items():
        if units_differ(unit, facts.units.get(analyte, "")):
            yield f"monitors.{name}.analytes.{analyte}: the model gives it in {facts.units[analyte]}, not in {unit}"
    if monitor.prepare_update:
        yield from (f"monitors.{name}.prepare_update: {mistake}" for mistake in monitor.prepare_update.mistakes())
        if classes or not facts.inputs:
            yield f"monitors.{name}.prepare_update: only a model of concentrations can be updated; remove this key"
    if monitor.specimen_spectra and facts.specimens is None:
        yield f"monitors.{name}.specimen_spectra: the model was not trained with --task specimen; remove this key"


def output_mistakes(outputs: Outputs) -> list[str]:
    """Return a mistake for each secret, file or library that an output needs and cannot find."""
    mistakes = []
    for name, output in outputs.named().items():
        mistakes += _under(f"outputs.{name}", output.mistakes())
    return mistakes


def server_mistakes(config: Config) -> list[str]:
    """Return a mistake for each certificate, key or library that the page or either side of OPC UA cannot find."""
    mistakes = []
    for key, server in (("web", config.web), ("opcua", config.opcua), ("plant", config.plant)):
        if server:
            mistakes += _under(key, server.mistakes())
    return mistakes


def state_mistakes(config: Config) -> list[str]:
    """Return why the state folder cannot be where the config puts it, if it cannot."""
    if files := [path for path in (config.state, *config.state.parents) if path.is_file()]:
        return [f"state: {files[0]} is a file; name a folder"]
    if mistake := share_mistake(config.state):
        return [f"state: {mistake}"]
    return [
        f"state: it lies inside the folder of sources.{name}, where nothing may be written; move it out"
        for name, source in config.sources.items()
        if isinstance(source, FolderSettings) and config.state.resolve().is_relative_to(source.path.resolve())
    ]


def _under(section: str, fixes: dict[str, str]) -> list[str]:
    """Return a section's fixes, which are by key, as mistakes that name each key in full."""
    return [f"{section}.{key}: {fix}" for key, fix in fixes.items()]


if __name__ == "__main__":
    try:
        check_config(Path(sys.argv[1]))
    except TiterwatchError as error:
        sys.exit(str(error))
