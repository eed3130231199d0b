"""The page's libraries are shipped in the package."""

import re

from support.needs import node_module
from support.paths import ROOT
from titerwatch.daemon.web.server import STATIC_FILES


def test_they_are_the_releases_that_the_code_is_checked_against():
    sources = re.findall(r'^  "(.*)": "(.*)",$', (ROOT / "daemon/web/vendor.js").read_text(), re.M)
    shipped = {path.name: path.read_bytes() for path in (STATIC_FILES / "vendor").iterdir()}
    assert shipped == {name: node_module(source).read_bytes() for name, source in sources}
