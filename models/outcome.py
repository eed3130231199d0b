"""What a trainer's command gives back."""

from typing import Any, NamedTuple

from titerwatch.models.data.notes import Notes


class Outcome(NamedTuple):
    scores: list[dict[str, Any]]  # the lines of `--json`
    notes: Notes
