"""Hold a plate's control wells against what they must read."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import msgspec

from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.readings import Answer
from titerwatch.daemon.monitoring.specification import Bounded

REMEMBERED_PLATES = 100


class Control(Bounded):
    """What the control wells of a plate must read."""

    name: str = "*"
    analyte: str | None = None

    def is_named(self, *names: str) -> bool:
        """Return whether any of a well's names is this control's."""
        return any(fnmatchcase(name.lower(), self.name.lower()) for name in names)


class ControlCheck(msgspec.Struct):
    """Remembers each recent plate's verdict, since a plate whose wells wait for partners is answered in parts."""

    failures: dict[str, str | None] = {}  # by plate

    def failure(
        self, answers: Sequence[Answer], controls: Sequence[Control], alarm: AlarmHandle, is_gathered: bool
    ) -> str | None:
        """Take one file's answers, and return what is wrong with its controls. A plate's controls come first."""
        plate = next((answer.well.plate for answer in answers if answer.well), None)
        checked = [(answer.time, fault) for answer in answers for fault in _faults(answer, controls)]
        if not checked and plate in self.failures:
            return self.failures[plate]
        if not checked and plate is None:  # a spectrum whose plate has not come is as good as the last plate
            return alarm.book.standing(alarm.key) if is_gathered else None
        if not checked:
            checked = [(answers[0].time, f"no control well is named {' or '.join(rule.name for rule in controls)}")]
        time, faults = checked[-1][0], [fault for _, fault in checked if fault]
        failure = "; ".join(faults) or (self.failures.get(plate) if plate else None)
        if plate is not None and is_gathered:
            self.failures = dict([*self.failures.items(), (plate, failure)][-REMEMBERED_PLATES:])
        if failure:
            alarm.raise_(time, failure)
        else:
            alarm.clear(time, "a plate's controls are in order again")
        return failure


def _faults(answer: Answer, controls: Sequence[Control]) -> list[str | None]:
    """Return an entry for each control that the answer is of: what is wrong with it, or None if it passes."""
    faults: list[str | None] = []
    for result in answer.results:
        for control in controls if result.role == "control" else ():
            if control.analyte not in (None, result.analyte) or not control.is_named(result.sample, *answer.aliases):
                continue
            if (result.value is None and not result.bound_text) or result.quality == "bad":
                faults.append(f"{result.sample} is bad ({result.reasons[0]})")
            else:
                breach = control.breach_by(result)
                faults.append(breach and f"{result.sample} reads {result.in_words}, {breach}")
    return faults
