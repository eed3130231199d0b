"""Write the dashboards and alert rules beside this file, or into the folder that is named. `make grafana` runs it."""

import json
import shutil
import sys
from pathlib import Path

from alerts import ALERTING
from dashboards import dashboards

HERE = Path(__file__).parent


def build(folder):
    """Write the files for InfluxDB 1 and 2 under provisioning/, and the dashboards for version 3 under influxdb3/."""
    files = {"provisioning/alerting/titerwatch.json": ALERTING}
    for parent, is_for_version_3 in ("provisioning", False), ("influxdb3", True):
        files |= {f"{parent}/dashboards/{name}.json": made for name, made in dashboards(is_for_version_3).items()}
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=1) + "\n")
    shutil.copy(HERE / "provisioning/dashboards/titerwatch.yaml", folder / "influxdb3/dashboards")


if __name__ == "__main__":
    build(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
