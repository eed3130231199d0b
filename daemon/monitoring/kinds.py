"""The kinds of alarm, each with its usual cause and priority."""

from typing import Literal, NamedTuple, get_args

Cause = Literal["process", "instrument", "model", "system"]
Priority = Literal["high", "medium", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)  # the most urgent first


class Kind(NamedTuple):
    """What holds for an alarm where the spectra, or the config, say nothing else."""

    cause: Cause
    priority: Priority


# High: product may be wrong or unwatched now. Medium: it soon will be. Low: it can wait for the day shift.
KINDS = {
    "specification": Kind("process", "high"),
    "class": Kind("process", "high"),
    "drift": Kind("process", "medium"),
    "course": Kind("process", "medium"),
    "slow": Kind("process", "medium"),
    "unwatched": Kind("process", "low"),
    "warning": Kind("process", "low"),
    "suspect": Kind("instrument", "high"),
    "silence": Kind("instrument", "high"),
    "source": Kind("instrument", "high"),
    "unreadable": Kind("instrument", "high"),
    "vessel": Kind("instrument", "high"),
    "late": Kind("instrument", "medium"),
    "plate": Kind("instrument", "high"),
    "control": Kind("instrument", "medium"),
    "standard": Kind("instrument", "medium"),
    "lab": Kind("system", "medium"),
    "gap": Kind("instrument", "low"),
    "bias": Kind("model", "medium"),
    "disk": Kind("system", "high"),
    "link": Kind("system", "high"),
    "tag": Kind("system", "high"),
    "output": Kind("system", "medium"),
    "refused": Kind("system", "low"),
    "config": Kind("system", "low"),
}
