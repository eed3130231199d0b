"""The subsemble on the serum paper's 250 rows: ten shuffled folds, and one prediction."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import wiener
from sklearn import ensemble
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from timing import best_seconds, report

from titerwatch.core.model_file import load_model
from titerwatch.drivers.formats import read
from titerwatch.export.train import train
from titerwatch.models.choices import Choices
from titerwatch.models.data.request import Data
from titerwatch.models.progress import unwatched
from titerwatch.models.screening.calibration import cross_validate
from titerwatch.models.screening.methods import subsemble
from titerwatch.models.tasks import load_study

DATA = Path(os.environ.get("TITERWATCH_SHARED", Path(__file__).parents[2] / "shared")) / "data"


def main() -> bool:
    table, choices = pd.read_csv(DATA / "serum.csv").query("in_paper_250 == 1"), Choices("subsemble", folds=10)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "serum.csv"), index=False)
        data, spectra = Data([path], ["label"], solvent=[str(DATA / "serum-blanks.csv")]), read(path)[:50]
        study, started = load_study(data, choices), time.perf_counter()
        cross_validate(study, study.cohorts()[0].rows, subsemble.fit, choices, unwatched, shuffled=True)
        print(f"Ten folds of the subsemble: {(folds := time.perf_counter() - started):.1f} s")
        train(data, out := Path(folder, "model.onnx"), Choices("subsemble", folds=2))
        model = load_model(out)
    forests = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier, ensemble.GradientBoostingClassifier
    bases = [
        LogisticRegression(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(),
        *(one(n_estimators=16) for one in forests),
    ]
    stack = ensemble.StackingClassifier(
        [(str(n), one) for n, one in enumerate(bases)], MLPClassifier((50, 30, 10), max_iter=1000)
    )
    x = table.iloc[:, 5:].to_numpy()
    kept = np.argsort(ensemble.ExtraTreesClassifier().fit(x, table.label).feature_importances_)[-100:]
    peer = make_pipeline(StandardScaler(), PCA(0.99), stack).fit(x[:, kept], table.label)
    seconds = best_seconds(
        {
            "titerwatch": lambda: [model.predict([one]) for one in spectra],
            "a smaller stack in scikit-learn": lambda: [
                peer.predict_proba(wiener(one.values)[None, kept]) for one in spectra
            ],
        }
    )
    report("Classify one spectrum", seconds, per=len(spectra))
    return folds < 20 and seconds["titerwatch"] / len(spectra) < 1e-3
