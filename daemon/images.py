"""The images that a site has asked to keep, under their hashes."""

import io
from pathlib import Path

import msgspec
import numpy as np

from titerwatch.core.files import write_whole
from titerwatch.core.slim.field import Field


def keep_image(state: Path, digest: bytes, one: Field) -> None:
    (state / "images").mkdir(exist_ok=True)
    facts = msgspec.json.encode({"optics": one.optics, "is_slice": one.is_slice, "specimen": one.specimen}).decode()
    np.savez(content := io.BytesIO(), planes=np.array(one.planes), facts=facts)
    write_whole(_path(state, digest), content.getvalue())


def kept_image(state: Path, digest: bytes, sample: str) -> Field | None:
    if not _path(state, digest).exists():
        return None
    with np.load(_path(state, digest)) as kept:
        facts = msgspec.json.decode(str(kept["facts"]))
        facts["optics"] = {key: tuple(one) if isinstance(one, list) else one for key, one in facts["optics"].items()}
        return Field(sample, tuple(kept["planes"]), **facts)


def _path(state: Path, digest: bytes) -> Path:
    return state / "images" / f"{digest.hex()}.npz"
