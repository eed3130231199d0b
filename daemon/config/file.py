"""The config file's keys, and reading it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, override

import yaml
from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationError,
)

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.access import OpcUa, Web
from titerwatch.daemon.config.lab import LabSettings
from titerwatch.daemon.config.maintenance import DiskSettings, RetentionSettings
from titerwatch.daemon.config.messages import explain, suggestion
from titerwatch.daemon.config.monitor import Monitor, Name, inputs_by_source, one_for_each_vessel
from titerwatch.daemon.config.plant import Plant
from titerwatch.daemon.config.priorities import Priorities, stated_priority
from titerwatch.daemon.config.strict_yaml import explain_syntax, load_yaml
from titerwatch.daemon.monitoring.book import usual_priority
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.kinds import Priority
from titerwatch.daemon.outputs import Outputs
from titerwatch.drivers.settings import ConfigPath, Settings
from titerwatch.drivers.sources.registry import AnySource

MAX_CONFIG_BYTES = 2**20
type Document = dict[Any, Any]  # a config, or a part of one, as YAML gives it: nothing about it is checked yet


class Config(Settings):
    """A whole config file. Its relative paths have been resolved against the file's folder."""

    state: ConfigPath
    sources: dict[Name, AnySource] = Field(min_length=1)
    monitors: Annotated[dict[Name, Monitor], AfterValidator(one_for_each_vessel)] = Field(min_length=1)
    priorities: Priorities = Field(default={})
    lab: LabSettings = LabSettings()
    outputs: Outputs = Outputs()
    web: Web | None = None
    opcua: OpcUa | None = None
    plant: Plant | None = None
    retention: RetentionSettings = RetentionSettings()
    disk: DiskSettings = DiskSettings()
    workers: int | None = Field(default=None, ge=1, le=256)
    lease_seconds: float = Field(default=30.0, gt=0)  # after which a worker that has not answered counts as hung
    _file: Path = PrivateAttr()

    @override
    def model_post_init(self, context: Any, /) -> None:
        """Note which file the config was read from. That is no key, so it stays out of the audit log."""
        self._file = (context or {}).get("file", Path("titerwatch.yaml"))

    @property
    def file(self) -> Path:
        """The config's own path, for the commands that the daemon runs or suggests."""
        return self._file

    def monitors_called(self, name: str) -> list[str]:
        """Return the monitor of this name, or else those of its vessels. Refuse a name that the config lacks."""
        of_vessels = [full for full, monitor in self.monitors.items() if full == f"{name}.{monitor.vessel}"]
        if name not in self.monitors and not of_vessels:
            raise TiterwatchError(f"there is no monitor {name}; {suggestion(name, self.monitors)}")
        return [name] if name in self.monitors else of_vessels

    def variables(self, monitor: str) -> list[str]:
        """Return the names of the process variables that are read for a monitor."""
        return self.plant.variables(monitor) if self.plant else []

    def meant_monitor(self, name: str | None, key: str = "--monitor") -> str:
        """Return the name that is given, or else that of the only monitor, which may stand for several vessels."""
        written = {full.removesuffix(f".{monitor.vessel}") for full, monitor in self.monitors.items()}
        if name is None and len(written) > 1:
            raise TiterwatchError(f"say with {key} which is meant: {', '.join(self.monitors)}")
        return written.pop() if name is None else name

    def priority_of(self, key: AlarmKey) -> Priority:
        """Return an alarm's priority: the one that its monitor states, or else the config, or else the usual one."""
        monitor = self.monitors.get(key.subject)
        of_monitor = stated_priority(monitor.priorities, key) if monitor else None
        return of_monitor or stated_priority(self.priorities, key) or usual_priority(key)


class ParsedConfig(NamedTuple):
    """What could be made of a config file."""

    config: Config | None  # None if it does not have the right shape
    mistakes: list[str]


class ConfigError(TiterwatchError):
    """A config has mistakes. The message lists them, one to a line."""

    def __init__(self, path: Path, mistakes: list[str]) -> None:
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        super().__init__("\n  ".join([f"{path} has {count}:", *mistakes]))


def load_config(path: Path) -> Config:
    """Return the config in this file, or raise `ConfigError`. The files that it names are not looked at."""
    config, mistakes = parse_config(read_yaml(path), path)
    if config is None or mistakes:
        raise ConfigError(path, mistakes)
    return config


def state_in(path: Path) -> Path:
    """Return the state folder that a config names, even if the config has mistakes elsewhere."""
    with suppress(OSError, yaml.YAMLError, TypeError):
        text = path.read_text("utf-8-sig", "replace")[:MAX_CONFIG_BYTES]
        if line := re.search(r"^state\s*:.{1,4096}", text, re.MULTILINE):
            return path.absolute().parent / Path(load_yaml(line[0]).get("state")).expanduser()
    return load_config(path).state


def parse_config(document: Document, path: Path) -> ParsedConfig:
    """Return the config if it has the right shape, and every mistake that shows without looking at other files."""
    mistakes = [*_cross_reference_mistakes(document), *_aimless_monitors(document)]
    context = {"file": path.absolute(), "folder": path.absolute().parent}
    try:
        config = Config.model_validate(document, context=context)
    except ValidationError as error:
        return ParsedConfig(None, explain(error, Config) + mistakes)
    return ParsedConfig(config, [*mistakes, *_lab_folders_with_no_monitor(config)])


def read_yaml(path: Path) -> Document:
    """Return a config file's keys and values, unchecked. Refuse a file that is too large or is no YAML mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)  # a pipe or a device states no size
        if len(content) > MAX_CONFIG_BYTES:
            raise ConfigError(path, [f"it is larger than the limit of {MAX_CONFIG_BYTES // 2**20} MiB"])
        document = load_yaml(content)
    except FileNotFoundError as error:
        raise TiterwatchError(f"{path}: no such config; `titerwatch init` writes one") from error
    except yaml.MarkedYAMLError as error:
        raise ConfigError(path, [explain_syntax(error)]) from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(path, [f"it is not YAML in UTF-8: {str(error).splitlines()[0]}"]) from error
    if not isinstance(document, dict):
        raise ConfigError(path, ["it needs the keys state, sources and monitors; `titerwatch init` writes an example"])
    return document


def entries(document: Document, section: str) -> dict[str, Document]:
    """Return the named parts of a section, such as each source, leaving out those that have no keys of their own."""
    parts = document.get(section)
    if not isinstance(parts, dict):
        return {}
    return {str(name): part for name, part in parts.items() if isinstance(part, dict)}


def _cross_reference_mistakes(document: Document) -> Iterator[str]:
    """Yield a mistake for each source that a monitor names in vain; or else for each that no monitor reads."""
    sources, monitors = entries(document, "sources"), entries(document, "monitors")
    used = set()
    for name, monitor in monitors.items():
        with suppress(ValueError):  # pydantic reports it
            for source in map(str, inputs_by_source(monitor.get("sources", list(sources)))):
                used.add(source)
                if sources and source not in sources:
                    yield f"monitors.{name}.sources: there is no source {source!r}; {suggestion(source, sources)}"
    if monitors and used <= sources.keys():
        for source in sorted(sources.keys() - used):
            yield f"sources.{source}: no monitor reads it; add it to a monitor's sources, or remove it"


def _aimless_monitors(document: Document) -> Iterator[str]:
    """Yield a mistake for each monitor that has no model or assay to run, and no analytes to collect spectra for."""
    for name, monitor in entries(document, "monitors").items():
        if monitor.get("model") is None and monitor.get("assay") is None and not monitor.get("analytes"):
            fix = "to collect spectra for a first model, give `analytes: {NAME: UNIT}` instead"
            fix += ", or `assay` for plates with their own standards"
            yield f"monitors.{name}.model: this key is required; {fix}"


def _lab_folders_with_no_monitor(config: Config) -> Iterator[str]:
    """Yield a mistake for each of the lab's folders that does not say rightly which monitor its values are for."""
    for name, folder in config.lab.folders.items():
        try:
            config.monitors_called(config.meant_monitor(folder.monitor, "this key"))
        except TiterwatchError as error:
            yield f"lab.folders.{name}.monitor: {error}"
