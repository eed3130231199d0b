"""Batches and phases: what was declared, and the commands that start, end, rename, correct and review a batch."""

from titerwatch.daemon.commands.batches.periods import BatchAndPhase, Periods

__all__ = ["BatchAndPhase", "Periods"]
