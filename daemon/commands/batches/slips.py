"""Notice what looks like a slip in a typed batch, phase or time. Each function returns its question, or None."""

import difflib
import re
import unicodedata
from collections.abc import Collection

from titerwatch.core.text.names import column_key, sample_key
from titerwatch.daemon.monitoring.phases import QUIET_PHASES
from titerwatch.daemon.times import MINUTE, now, readable_time

USUAL_PHASES = "running", *QUIET_PHASES
LIKENESS = 0.75  # of two phases' names, from which one may be meant for the other
_AS_DIGITS = str.maketrans("OoIl", "0011")
_DIGITS = re.compile(r"\d+")


def about_time(what: str, time: int | None) -> str | None:
    """Question a time in the future, which is what a wrong date or zone often gives."""
    if time is not None and time > now() + MINUTE:
        return f"the {what}, {readable_time(time)}, is in the future; is its date or its zone wrong?"
    return None


def about_phase(phase: str, configured: Collection[str], used: Collection[str]) -> str | None:
    """Question a new phase that is close to a known one, or that a monitor with phases of its own does not name."""
    known = {column_key(name): name for name in (*used, *USUAL_PHASES, *configured)}
    key = column_key(phase)
    if not phase or key in known:
        return None
    others = [other for other in known if _DIGITS.sub("", other) != _DIGITS.sub("", key)]  # `feed 2` follows `feed 1`
    close = difflib.get_close_matches(key, others, n=1, cutoff=LIKENESS)
    close = close or [other for other in others if sorted(other) == sorted(key)]
    if close:
        return f"the phase {phase!r} is new; did you mean {known[close[0]]!r}?"
    if configured:
        return f"the phase {phase!r} has no settings of its own; did you mean one of {', '.join(configured)}?"
    return None


def about_name(batch: str, earlier: Collection[str], phases: Collection[str]) -> str | None:
    """Question a new batch's name that looks like an earlier one's or a phase's, or that breaks their pattern."""
    if not batch or batch in earlier:
        return None
    if any(unicodedata.category(letter).startswith("C") for letter in batch):
        return f"the batch {batch!r} has a character that cannot be seen; was it pasted in?"
    if twin := next((name for name in earlier if look_alike(name, batch)), None):
        return f"the batch {batch!r} would be a new one beside {twin!r}; did you mean that, or to rename it?"
    if column_key(batch) in map(column_key, (*USUAL_PHASES, *phases)):
        return f"the batch {batch!r} has the name of a phase; did you mean to set the phase?"
    patterns = set(map(_pattern, earlier))
    if _pattern(batch) not in patterns:
        for mended in (_without_stray_spaces(batch), _with_digits(batch)):
            if _pattern(mended) in patterns:
                return f"the batch {batch!r} is not written like the earlier ones; did you mean {mended!r}?"
    return None


def look_alike(first: str, second: str) -> bool:
    """Return whether two names differ only in case, spaces, separators, leading zeros or a letter for a digit."""
    first, second = _with_digits(first), _with_digits(second)
    return sample_key(first) == sample_key(second) or first.replace(" ", "") == second.replace(" ", "")


def _pattern(name: str) -> str:
    """Return a name with `#` for each number in it."""
    return _DIGITS.sub("#", name)


def _without_stray_spaces(name: str) -> str:
    """Return a name without its spaces, but for those between two letters."""
    return re.sub(r"(?<![^\W\d]) | (?![^\W\d])", "", name)


def _with_digits(name: str) -> str:
    """Return a name with a digit for each O, I or l that follows one."""
    return re.sub(r"\d[\dOoIl]*", lambda number: number[0].translate(_AS_DIGITS), name)
