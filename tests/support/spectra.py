"""Small simulated spectra, and the files that hold them."""

import struct

import numpy as np

from titerwatch.core.spectrum import Spectrum

AXIS = np.arange(400.0, 1000.0, 2.0)


def band(centre, width):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


def measure(glucose, rng, lactate=None):
    lactate = rng.uniform(0, 4) if lactate is None else lactate
    background = rng.uniform(900, 1100) * np.exp(-AXIS / 900) + 1500 * band(880, 25)
    return rng.normal(background + 60 * glucose * band(520, 9) + 90 * lactate * band(700, 12), 4).round(2)


def spectrum(values, axis=AXIS, **facts):
    return Spectrum("s", np.asarray(axis, float), np.asarray(values, float), **facts)


def two_column(values, axis=AXIS):
    return "".join(f"{x}\t{y}\n" for x, y in zip(axis.tolist(), np.asarray(values).tolist(), strict=True)).encode()


def wide_table(columns, rows, axis=AXIS):
    """`columns` maps each heading to its cells."""
    lines = [[*columns, *axis.tolist()], *([*cells, *row] for *cells, row in zip(*columns.values(), rows, strict=True))]
    return "".join(",".join(map(str, line)) + "\n" for line in lines).encode()


def training_set(rng, groups=30):
    """Two replicates of each mixture."""
    glucose, lactate = (np.repeat(rng.uniform(0, top, groups).round(2), 2) for top in (20, 4))
    names = {"sample_id": [f"s{n}" for n in range(2 * groups)], "mix": [f"m{n // 2}" for n in range(2 * groups)]}
    rows = np.array([measure(g, rng, lactate=one) for g, one in zip(glucose, lactate, strict=True)])
    return names | {"glucose": glucose.tolist(), "lactate": lactate.tolist()}, rows


def wdf(rows, axis=AXIS[::-1], capacity=None, status="Completed", flags=0, unit=1):
    """A Renishaw file whose spectra are a second apart from 2024-01-01 00:00 UTC."""
    rows, count = np.asarray(rows, "<f4"), len(rows)
    capacity, start = capacity or count, 133485408000000000

    def block(name, body):
        return name + struct.pack("<IQ", 0, 16 + len(body)) + body

    def origin(kind, unit, values):
        return (
            struct.pack("<II16s", kind, unit, b"list")
            + np.pad(np.array(values, "<u8"), (0, capacity - count)).tobytes()
        )

    def item(kind, text):
        return struct.pack("<cBHI", kind, 0, 0x8001, len(text)) + text.encode()

    header = bytearray(496)
    struct.pack_into("<IQQIIII", header, 44, len(axis), capacity, count, 1, 1, len(axis), 2)
    struct.pack_into("<QQI", header, 120, start, start, 6)
    properties = item(b"u", status) + item(b"k", "ScanCompletionStatus")
    times = origin(11, 24, [start + n * 10**7 for n in range(count)])
    return b"".join(
        [
            block(b"WDF1", bytes(header)),
            block(b"DATA", np.pad(rows, ((0, capacity - count), (0, 0))).tobytes()),
            block(b"XLST", struct.pack("<II", 19, unit) + np.asarray(axis, "<f4").tobytes()),
            block(b"WXDA", b"PSET" + struct.pack("<I", len(properties)) + properties),
            block(b"ORGN", struct.pack("<I", 2) + times + origin(17, 0, np.broadcast_to(flags, count))),
            block(b"TEXT", b"A simulated measurement"),
        ]
    )
