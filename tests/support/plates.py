"""Simulated microplates, as a reader exports them, with their maps."""

import numpy as np

LEVELS = 100 / 2.0 ** np.arange(8)  # ng/mL, from A down to H
WELLS = [f"{row}{column:02}" for column in range(1, 13) for row in "ABCDEFGH"]


def elisa(concentration):
    """Return the absorbance of a simulated ELISA."""
    return 0.05 + 2.5 * concentration**1.1 / (30**1.1 + concentration**1.1)


def export(signals, wavelengths=(450,)):
    """Return a MARS table. `signals` has for each well a value, or a tuple of one for each wavelength."""
    lines = [
        "User: lab,Path: C:\\data,Test run no.: 1",
        "Test name: ELISA",
        "Absorbance",
        "",
        "Well,Content," + ",".join(f"Raw Data ({wavelength})" for wavelength in wavelengths),
    ]
    for number, (well, values) in enumerate(signals.items(), 1):
        cells = [value if isinstance(value, str) else f"{value:.5f}" for value in _as_tuple(values)]
        lines.append(f"{well},Sample X{number},{','.join(cells)}")
    return ("\n".join(lines) + "\n").encode()


def _as_tuple(values):
    return values if isinstance(values, tuple) else (values,)


class Plate:
    """A plate that is filled well by well, down its columns. It starts with duplicate standards and two blanks."""

    def __init__(self, response=elisa, levels=LEVELS, blanks=2, noise=0.01, seed=0):
        self.signals, self.rows = {}, []
        self._response, self._noise, self._rng = response, noise, np.random.default_rng(seed)
        for level in [*levels, *levels]:
            self.fill("", level, wells=1, concentration=level)
        self.fill("blank", 0.0, wells=blanks)

    def fill(self, sample, content, wells=2, dilution=1, concentration="", role=""):
        """Fill the next wells with a sample of this true content, and return their names."""
        names = WELLS[len(self.rows) : len(self.rows) + wells]
        for well in names:
            self.signals[well] = self._response(content / dilution) * self._rng.normal(1, self._noise)
            self.rows.append(f"{well},{sample},{role},{concentration},{dilution}")
        return names

    def map(self):
        """Return the plate map."""
        return "\n".join(["well,sample,role,concentration (ng/mL),dilution", *self.rows, ""])

    def save(self, folder, wavelengths=(450,)):
        """Write the plate and its map, and return the words that name them to `assay`."""
        (folder / "plate.csv").write_bytes(export(self.signals, wavelengths))
        (folder / "map.csv").write_text(self.map())
        return [folder / "plate.csv", "--plate-map", folder / "map.csv"]
