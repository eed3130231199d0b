"""What some tests need beside Python."""

import os

import pytest

from support.paths import ROOT


def unavailable(why):
    """What CI installs must be there; elsewhere, its tests are skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def node_module(name):
    """Return the path of a file that `npm ci` installs."""
    if not (ROOT / "node_modules").is_dir():
        unavailable("there is no node_modules; run `npm ci`")
    return ROOT / "node_modules" / name
