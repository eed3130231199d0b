"""Draw a batch's report as one HTML file, which has no script and loads nothing."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib import resources

import jinja2

from titerwatch.core.text.units import readable
from titerwatch.daemon.report.plot import Plot
from titerwatch.daemon.report.records import Report
from titerwatch.daemon.report.spans import counted
from titerwatch.daemon.times import SECOND, readable_time

NO_VALUE = "\u2013"
_STYLE = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
# By this, a content security policy admits the report's own style sheet and no other.
STYLE_SOURCE = f"'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'"


def render(report: Report, links: Mapping[str, str] | None = None) -> bytes:
    """Return the report's HTML. `links` are addresses by their labels, which are shown on screen and not printed."""
    return _template().render(report=report, links=links or {}, style=_STYLE).encode(errors="replace")


def duration(seconds: float) -> str:
    """Return a length of time in its two largest units, as `3 h 20 min`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    parts = [(days, "d"), (hour, "h"), (minute, "min"), (second, "s")]
    first = next((place for place, (number, _) in enumerate(parts) if number), None)
    if first is None:
        return "under 1 s"
    return " ".join(f"{number} {unit}" for number, unit in parts[first : first + 2] if number)


@cache
def _template() -> jinja2.Template:
    """Return the template, in which all that users wrote stays text."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=lambda value: NO_VALUE if value is None else readable(value),
        time=lambda time: readable_time(time).removesuffix(" UTC"),
        lasting=lambda span: duration((span.end - span.start) / SECOND),
        duration=duration,
        counted=counted,
    )
    templates.globals.update(Plot=Plot, NO_VALUE=NO_VALUE)
    return templates.get_template("report.html")
