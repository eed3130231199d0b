"""Arguments that can be for one instrument of several, as in `raman=spectra/` or `--trim raman=300:3200`."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats import read_all
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.listing import files_in

UNNAMED = "spectrum"
_NAMED = re.compile(r"(\w[\w-]*)=(.+)", re.S)


def paths_by_instrument(words: Iterable[str | Path]) -> dict[str, list[Path]]:
    """A path with no name is the last named instrument's, so that `raman=a.wdf b.wdf` works."""
    paths: dict[str, list[Path]] = {}
    name = UNNAMED
    for word in map(str, words):
        if (found := _NAMED.fullmatch(word)) and not Path(word).exists():
            name, word = found[1].lower(), found[2]
        paths.setdefault(name, []).append(Path(word).expanduser())
    if UNNAMED in paths and len(paths) > 1:
        raise TiterwatchError(f"{paths[UNNAMED][0]}: say whose file this is, as NAME=PATH, as for the others")
    return paths


def for_inputs(paths: dict[str, list[Path]], inputs: Collection[str]) -> dict[str, list[Path]]:
    """Match the names that a user gave to a model's. A model of one instrument that has no name takes any."""
    if len(paths) == len(inputs) == 1 and UNNAMED in (*paths, *inputs):
        return dict(zip(inputs, paths.values(), strict=True))
    if unknown := [name for name in paths if name not in inputs]:
        named = " ".join(f"{name}=PATH" for name in inputs)
        cause = "several instruments" if unknown == [UNNAMED] else f"no instrument {unknown[0]}"
        raise TiterwatchError(f"the model reads {cause}; give its files as {named}")
    return {name: paths[name] for name in inputs if name in paths}


def values_by_instrument(words: Sequence[str], names: Collection[str], option: str) -> dict[str, str]:
    """A value with no name is for every instrument that has none of its own."""
    own = {found[1].lower(): found[2] for word in words if (found := _NAMED.fullmatch(word))}
    shared = [word for word in words if not _NAMED.fullmatch(word)]
    if unknown := own.keys() - set(names):
        raise TiterwatchError(f"{option}: there is no instrument {min(unknown)}; the data has {', '.join(names)}")
    if len(shared) > 1 or len(own) + len(shared) < len(words):
        raise TiterwatchError(f"{option} is given twice for one instrument")
    return {name: value for value in shared for name in names} | own


def files_below(paths: Iterable[Path]) -> Iterator[tuple[Path, Path | None]]:
    """Yield each file, and the given folder that it was found in."""
    for path in paths:
        yield from ((file, path) for file in files_in(path)) if path.is_dir() else [(path, None)]


def read_spectra(file: Path, root: Path | None, settings: ReadSettings) -> list[Spectrum]:
    spectra = read_all(Spectrum, file, settings)
    if root is None or file.parent == root:
        return spectra
    return [replace(one, folder=file.parent.relative_to(root).as_posix()) for one in spectra]
