"""What a candidate model, running in the shadow of the live one, would have answered."""

from typing import NamedTuple

from titerwatch.core.result import Result
from titerwatch.daemon.journal.database import Database


class Shadowed(NamedTuple):
    """A live result beside the candidate's answer for the same sample."""

    analyte: str
    result: int
    phase: str
    live_value: float | None
    live_quality: str
    live_label: str | None
    shadow_value: float | None
    shadow_quality: str
    shadow_label: str | None


class ShadowStore:
    """Each answer is kept under the id of the live result."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, result: int, model: str, answer: Result) -> None:
        """Store the candidate's answer beside a live result."""
        self._db.insert("shadows", result, model, answer.value, answer.quality, answer.label)

    def value(self, result: int, model: str) -> float | None:
        """Return the value that a candidate gave beside a live result, if it gave one."""
        value: float | None = self._db.value("SELECT value FROM shadows WHERE id = ? AND model = ?", result, model)
        return value

    def of_model(self, monitor: str, model: str) -> list[Shadowed]:
        """Return the samples that this candidate has answered on the monitor."""
        query = (
            "SELECT analyte, id, phase, results.value, results.quality, results.label, "
            "shadows.value, shadows.quality, shadows.label "
            "FROM shadows JOIN results USING (id) WHERE monitor = ? AND shadows.model = ? AND role = 'sample'"
        )
        return list(map(Shadowed._make, self._db.execute(query, [monitor, model])))
