import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from support.browser import tab
from support.in_process import output
from support.influx import Influx, fetch_influxd
from support.line import Line
from support.needs import unavailable
from support.spectra import training_set, wide_table
from titerwatch.core.model_file import load_model
from titerwatch.drivers.simulators import slim_camera
from titerwatch.export.train import train
from titerwatch.models.choices import Choices
from titerwatch.models.data.request import Data

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # also for the peers and the commands that tests start
IS_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ
if IS_PARALLEL:  # the workers already fill the cores, and spinning threads would fight
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("TITERWATCH_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the real spectra belong to other people and are not in the repository; set TITERWATCH_SHARED")
    return folder


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """A glucose model for the spectra of `support.spectra`."""
    folder = tmp_path_factory.mktemp("model")
    (folder / "train.csv").write_bytes(wide_table(*training_set(np.random.default_rng(0), groups=60)))
    units = {"unit": ["g/L"], "axis_unit": ["cm-1"], "value_unit": ["counts"]}
    data = Data([folder / "train.csv"], ["glucose"], group="mix", preprocess=["despike,savgol,asls,snv"], **units)
    train(data, folder / "glucose.onnx", Choices("pls"))
    return folder / "glucose.onnx"


@pytest.fixture(scope="session")
def model(model_path):
    return load_model(model_path)


@pytest.fixture
def fit(tmp_path):
    """Train on a table, with options as on the command line. Gives the model and the trainer's outcome."""

    def fit(columns, rows, target=("glucose",), method="pls", **options):
        (tmp_path / "table.csv").write_bytes(wide_table(columns, rows))
        choices = Choices(method, **{key: options.pop(key) for key in vars(Choices()) if key in options})
        outcome = train(Data([tmp_path / "table.csv"], target, **options), tmp_path / "out.onnx", choices)
        return load_model(tmp_path / "out.onnx"), outcome

    return fit


@pytest.fixture(scope="session")
def cultures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cultures")
    for path, content in slim_camera.cultures(folder, np.random.default_rng(0)).items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def counter_path(cultures, tmp_path_factory):
    """A particle model for the simulated camera. The first of the test processes to need it trains it for all."""
    own_folder = tmp_path_factory.getbasetemp()
    path = (own_folder.parent if IS_PARALLEL else own_folder) / "particles.onnx"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            output("train", cultures, "--task", "particles", "--attenuation", slim_camera.ATTENUATION, "--out", path)
    return path


@pytest.fixture(scope="session")
def counter(counter_path):
    return load_model(counter_path)


@pytest.fixture
def line(tmp_path, model_path):
    line = Line(tmp_path, model_path)
    yield line
    line.kill()
    assert not line.log.exists() or "Traceback" not in line.log.read_text()


@pytest.fixture(scope="session")
def influxd():
    try:
        return fetch_influxd()
    except (OSError, subprocess.CalledProcessError) as error:
        unavailable(f"cannot fetch Debian's InfluxDB ({error}); set TITERWATCH_INFLUXD to an influxd of version 1")


@pytest.fixture
def influx(request, influxd, tmp_path_factory):
    """A running server. An indirect parameter adds lines to its [http] settings."""
    server = Influx(influxd, tmp_path_factory.mktemp("influx"), getattr(request, "param", ""))
    yield server.start()
    server.stop()


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since `asyncio.run` is refused while Playwright's own loop is there."""
    if not (chromium := os.environ.get("TITERWATCH_CHROMIUM") or shutil.which("chromium")):
        unavailable("no chromium on PATH; install it or set TITERWATCH_CHROMIUM")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page
