"""The installed command, called as a user would."""

import json
import subprocess
import sys
from pathlib import Path

TITERWATCH = Path(sys.executable).with_name("titerwatch")


def call(*words, **options):
    return subprocess.run([TITERWATCH, *map(str, words)], capture_output=True, text=True, check=False, **options)


def output(*words, **options):
    done = call(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def records(*words):
    return [json.loads(line) for line in output(*words, "--json").splitlines()]


def refusal(*words, **options):
    done = call(*words, **options)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr
