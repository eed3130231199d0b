"""Raise the alarm `bias` when a model's results differ from the lab's values."""

import math
from statistics import fmean, median

from titerwatch.core.arrays import MAD_TO_SIGMA
from titerwatch.core.text.units import readable
from titerwatch.daemon.commands.models import live_model
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.times import now, readable_time

BIAS_WINDOW = 6  # the latest lab results, over which the bias is taken
FEWEST_FOR_BIAS = 3
BIAS_SIGMAS = 3.5  # the default limit, in standard errors


def update_bias_alarm(journal: JournalReader, book: AlarmBook, name: str, monitor: Monitor, analyte: str) -> None:
    """Raise the alarm if the last few differences are too large for the model's own error and for their scatter.

    Clear it once they are well within the limit. Only sound results of the model that is live now count.
    """
    key = AlarmKey("bias", name, analyte)
    models = live_model(journal, name), ""  # in format 1, the model of a result that retention has removed is unknown
    recent = [lab for lab in journal.lab.standing(name, analyte) if not lab.doubt and lab.model in models]
    recent = [lab for lab in recent if lab.least_difference is not None][-BIAS_WINDOW:]
    if len(recent) < FEWEST_FOR_BIAS:
        book.clear(key, now(), "too few lab results stand for this model")
        return
    differences = [lab.least_difference or 0.0 for lab in recent]
    bias = median(differences)  # one mistyped result must neither raise the alarm nor clear it
    half_width = fmean(lab.half_width for lab in recent)
    model_sigma = half_width / 2  # an interval reaches about two standard deviations each way
    scatter_sigma = MAD_TO_SIGMA * median(abs(difference - bias) for difference in differences)
    default_limit = BIAS_SIGMAS * max(model_sigma, scatter_sigma) / math.sqrt(len(recent))
    limit = monitor.bias_limits.get(analyte, default_limit)
    words = f"{analyte} reads {readable(abs(bias))} {'above' if bias > 0 else 'below'} the lab"
    if abs(bias) > limit:
        span = f"over the {len(recent)} samples since {readable_time(recent[0].time)}"
        book.raise_(key, now(), f"{words} {span}, where the limit is {readable(limit)}", bias)
    elif abs(bias) < min(limit / 2, half_width):
        book.clear(key, now(), f"{words}, well within its limit", bias)
