"""The script that a user would write: numpy, pybaselines and scikit-learn, with one write to InfluxDB a file.

forest.py train TABLE MODEL | predict MODEL FOLDER | watch MODEL FOLDER URL
"""

import http.client
import pickle
import sys
import time
from pathlib import Path

import numpy as np
from pybaselines import Baseline
from scipy.signal import savgol_filter

BASELINE = Baseline(check_finite=False, assume_sorted=True)


def prepared(values):
    steps = np.diff(values)
    steps = np.abs(steps - np.median(steps))
    spikes, values = steps * 0.6745 > 8 * np.median(steps), values.copy()
    for channel in np.flatnonzero(spikes):
        near = slice(max(0, channel - 3), min(channel + 4, len(spikes)))
        values[channel] = values[near][~spikes[near]].mean()
    smooth = savgol_filter(values, 11, 3)
    flat = smooth - BASELINE.asls(smooth, lam=1e6, p=0.01)[0]
    return (flat - flat.mean()) / flat.std()


def train(table, model):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import GroupKFold, cross_val_predict

    cells = np.loadtxt(table, str, delimiter=",", skiprows=1)
    x, y = np.array([prepared(row) for row in cells[:, 3:].astype(float)]), cells[:, 2].astype(float)
    forest = RandomForestRegressor(100, n_jobs=-1)
    print(np.std(cross_val_predict(forest, x, y, groups=cells[:, 1], cv=GroupKFold(5)) - y))
    Path(model).write_bytes(pickle.dumps(forest.fit(x, y).set_params(n_jobs=None)))  # one spectrum is quicker so


def predict(model, folder):
    files = sorted(Path(folder).iterdir())
    values = pickle.loads(Path(model).read_bytes()).predict([prepared(np.loadtxt(file)[::-1, 1]) for file in files])
    print(*(f"{file.stem} {value}" for file, value in zip(files, values, strict=True)), sep="\n")


def watch(model, folder, url):
    forest, server = pickle.loads(Path(model).read_bytes()), http.client.HTTPConnection(url.removeprefix("http://"))
    seen = set()
    print("ready", flush=True)
    while True:
        for file in sorted(set(Path(folder).iterdir()) - seen):
            [value] = forest.predict([prepared(np.loadtxt(file)[::-1, 1])])
            server.request("POST", "/write?db=peer", f'result sample="{file.stem}",value={value} {time.time_ns()}')
            server.getresponse().read()
            seen.add(file)
        time.sleep(0.01)


if __name__ == "__main__":
    {"train": train, "predict": predict, "watch": watch}[sys.argv[1]](*sys.argv[2:])
