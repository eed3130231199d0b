"""The images that a site has asked to keep, under their hashes."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import blake3
import msgspec
import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.slim.field import Field


def keep_image(state: Path, digest: bytes, one: Field) -> None:
    (state / "images").mkdir(exist_ok=True)
    facts = msgspec.json.encode({"optics": one.optics, "is_slice": one.is_slice, "specimen": one.specimen}).decode()
    np.savez(content := io.BytesIO(), planes=np.array(one.planes), facts=facts)
    write_whole(_path(state, digest), content.getvalue())


def remove_images(state: Path, digests: Iterable[bytes]) -> None:
    for digest in digests if (state / "images").is_dir() else ():
        _path(state, digest).unlink(missing_ok=True)


def kept_image(state: Path, digest: bytes, sample: str) -> Field | None:
    if not _path(state, digest).exists():
        return None
    try:
        with _path(state, digest).open("rb") as file, np.load(file) as kept:
            facts, planes = msgspec.json.decode(str(kept["facts"])), tuple(kept["planes"])
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise TiterwatchError(f"{_path(state, digest)} is damaged: {error}") from error
    if digest_of(planes) != digest:
        raise TiterwatchError(f"{_path(state, digest)} was changed")
    facts["optics"] = {key: tuple(one) if isinstance(one, list) else one for key, one in facts["optics"].items()}
    return Field(sample, planes, **facts)


def damaged_images(state: Path) -> Iterator[str]:
    for path in sorted(state.glob("images/*.npz")):
        try:
            kept_image(state, bytes.fromhex(path.stem), "")
        except TiterwatchError as error:
            yield str(error)


def digest_of(planes: Iterable[np.ndarray]) -> bytes:
    digest = blake3.blake3()  # SHA-256 would take as long as all the rest of a field's work
    for plane in planes:
        digest.update(plane.reshape(-1).view("u1").data)
    return digest.digest()


def _path(state: Path, digest: bytes) -> Path:
    return state / "images" / f"{digest.hex()}.npz"
