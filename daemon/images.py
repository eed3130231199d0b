"""The images that a site has asked to keep, under their hashes."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import blake3
import msgspec
import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import remove_file, write_whole
from titerwatch.core.slim.field import Field

FOLDER = "images"


class _Facts(msgspec.Struct):
    """What is kept beside an image's pixels, as JSON, so that its result can be computed again."""

    optics: Mapping[str, Any]
    is_slice: bool = False
    specimen: str = ""
    metadata: Mapping[str, str] = {}


def keep_image(state: Path, digest: bytes, field: Field) -> None:
    """Store an image in the state folder. `digest` is `digest_of` its planes."""
    (state / FOLDER).mkdir(exist_ok=True)
    facts = msgspec.json.encode(_Facts(field.optics, field.is_slice, field.specimen, field.metadata)).decode()
    content = io.BytesIO()
    np.savez(content, planes=np.array(field.planes), facts=facts)
    write_whole(_path(state, digest), content.getvalue())


def remove_images(state: Path, digests: Iterable[bytes]) -> None:
    """Delete those of these images that were kept."""
    if (state / FOLDER).is_dir():
        for digest in digests:
            remove_file(_path(state, digest))


def kept_image(state: Path, digest: bytes, sample: str) -> Field | None:
    """Return the image with this hash, named `sample`, or None if it was not kept. Refuse one that has changed."""
    path = _path(state, digest)
    if not path.exists():
        return None
    try:
        with path.open("rb") as file, np.load(file) as kept:
            facts = msgspec.json.decode(str(kept["facts"]), type=_Facts)
            planes = tuple(kept["planes"])
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise TiterwatchError(f"{path} is damaged: {error}") from error
    if digest_of(planes) != digest:
        raise TiterwatchError(f"{path} was changed")
    # JSON has turned each tuple, such as the order of the frames, into a list.
    optics = {key: tuple(value) if isinstance(value, list) else value for key, value in facts.optics.items()}
    return Field(
        sample, planes, specimen=facts.specimen, is_slice=facts.is_slice, optics=optics, metadata=facts.metadata
    )


def damaged_images(state: Path) -> Iterator[str]:
    """Yield a message about each kept image that cannot be read, or that no longer has its hash."""
    for path in sorted((state / FOLDER).glob("*.npz")):
        try:
            kept_image(state, bytes.fromhex(path.stem), "")
        except TiterwatchError as error:
            yield str(error)


def digest_of(planes: Iterable[np.ndarray]) -> bytes:
    """Return the BLAKE3 hash of an image's pixels. SHA-256 would take as long as all the rest of a field's work."""
    digest = blake3.blake3()
    for plane in planes:
        digest.update(plane.reshape(-1).view("u1").data)
    return digest.digest()


def _path(state: Path, digest: bytes) -> Path:
    """Return where the image with this hash is kept."""
    return state / FOLDER / f"{digest.hex()}.npz"
