"""Which files of a folder are measurements, and in what order."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from titerwatch.core.errors import TiterwatchError

_TEMPORARY = re.compile(r"^[.~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|swp|lock)$|^(thumbs\.db|desktop\.ini)$")


def is_temporary(name: str) -> bool:
    """Hidden files, and the names that writers use until they are done."""
    return bool(_TEMPORARY.search(name.lower()))


def walk(
    folder: str, on_error: Callable[[OSError], None], on_folder: Callable[[str], object] = str
) -> Iterator[os.DirEntry[str]]:
    """Yield the files in a folder and its subfolders. Links to folders are not followed."""
    folders = [folder]
    while folders:
        try:
            on_folder(folder := folders.pop())
            with os.scandir(folder) as entries:
                for entry in entries:
                    if is_temporary(entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif entry.is_file():
                        yield entry
        except OSError as error:
            on_error(error)


def natural_key(name: str) -> list[str | int]:
    """Sorts scan2 before scan10."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"([0-9]+)", name))]


def files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    paths = sorted((entry.path for entry in walk(str(folder), refuse)), key=natural_key)
    if not paths:
        raise TiterwatchError(f"{folder}: the folder holds no files")
    return [Path(path) for path in paths]
