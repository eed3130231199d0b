"""One setting from a .wdf's nested property sets. Decoding them all would take most of a read's time."""

import struct
from contextlib import suppress

_ITEM = struct.Struct("<cBH")
_NUMBERS = {kind.encode(): struct.Struct(f"<{code}") for kind, code in zip("?csiwrqt", "?bhiqfdQ", strict=True)}
_WELL_KNOWN = {301: b"ScanCompletionStatus", 1011: b"NamedItems", 1021: b"Instrument"}  # the file names the others
_ARRAY, _COMPRESSED = 0x80, 0x40


def property_in(block: memoryview | None, *path: str) -> str | float | None:
    """None if it is absent or damaged: side metadata never costs the spectra."""
    if block is None or bytes(block[:4]) != b"PSET":
        return None
    kind, content, names = b"p", bytes(block[8 : 8 + int.from_bytes(block[4:8], "little")]), dict(_WELL_KNOWN)
    with suppress(struct.error, KeyError, StopIteration):
        for name in map(str.encode, path):
            items = _items(content if kind == b"p" else b"", names)
            kind, start, stop = next(item for key, item in items.items() if names.get(key) == name)
            content = content[start:stop]
        return content.decode(errors="replace") if kind == b"u" else float(_NUMBERS[kind].unpack(content)[0])
    return None


def _items(content: bytes, names: dict[int, bytes]) -> dict[int, tuple[bytes, int, int]]:
    """Return each key's kind and extent. `names` gains the keys' names, which also hold for the sets inside."""
    items, at, end = {}, 0, len(content)
    while at < end:
        kind, flags, key = _ITEM.unpack_from(content, at)
        at, size = at + 4, 1
        if flags & _ARRAY:
            at, size = at + 4, int.from_bytes(content[at : at + 4], "little")
        if kind in _NUMBERS:
            size *= _NUMBERS[kind].size
        else:
            at, size = at + 4, int.from_bytes(content[at : at + 4], "little")
        if kind == b"k":
            names[key] = content[at : at + size]
        elif not flags & _COMPRESSED:
            items[key] = kind, at, at + size
        at += size
    return items
