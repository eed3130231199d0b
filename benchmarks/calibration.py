"""The default concentration model on simulated spectra: the time to train it, and to answer one spectrum."""

import tempfile
import time
from pathlib import Path

import numpy as np
from preprocessing import numpy_despike, snv
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from timing import best_seconds, report

from titerwatch.core.model_file import load_model
from titerwatch.drivers.formats import read
from titerwatch.drivers.simulators.vaccine_line import TOP_TITER, titer_tables
from titerwatch.export.train import train
from titerwatch.models.data.request import Data

SPECTRA = 300


def main() -> bool:
    rng = np.random.default_rng()
    titers = rng.uniform(0, TOP_TITER, SPECTRA // 3).repeat(3)
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "raman.csv"), Path(folder, "model.onnx")
        table.write_bytes(titer_tables(titers, rng)[0])
        started = time.perf_counter()
        train(Data([table], ["titer"]), out)
        training, model, spectra = time.perf_counter() - started, load_model(out), read(table)
        print(f"Train on {SPECTRA} spectra of 3,194 points: {training:.0f} s, for {out.stat().st_size / 1e6:.1f} MB")

    def prepared(rows):
        return snv(savgol_filter(numpy_despike(rows), 15, 2, deriv=1))

    rows = np.array([one.values for one in spectra])
    pls, pca = PLSRegression(8).fit(prepared(rows), titers), PCA(10).fit(prepared(rows))

    def with_scikit_learn(rows):
        x = prepared(rows)
        scores = pca.transform(x)
        return (
            pls.predict(x),
            np.sum(scores**2 / pca.explained_variance_),
            np.sum((x - pca.inverse_transform(scores)) ** 2),
        )

    seconds = best_seconds(
        {
            "titerwatch": lambda: [model.predict([one]) for one in spectra],
            "scikit-learn's PLS with T² and Q": lambda: [with_scikit_learn(row[None]) for row in rows],
        }
    )
    report("Answer one spectrum", seconds, per=SPECTRA)
    return training < 60 and seconds["titerwatch"] / SPECTRA < 2e-3
