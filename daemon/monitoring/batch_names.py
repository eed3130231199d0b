"""Let a series go on where it was when a batch gets another name, and not take that for a new batch."""

from titerwatch.daemon.monitoring.series import SeriesState


def rename_batch(state: SeriesState, old: str, new: str) -> None:
    """Put the new name wherever the series remembers the old one."""
    drift, turns = state.drift, state.turns
    for check in drift, turns:
        if check.batch == old:
            check.batch = new
    _move(drift.waiting, old, new)
    _move(drift.drifting, old, new)
    _move(state.smoother.windows, old, new)

    old_vessel, new_vessel = f"batch {old}", f"batch {new}"  # as `Turns` names batches that share a probe
    if turns.vessel == old_vessel:
        turns.vessel = new_vessel
    turns.vessels = {new_vessel if vessel == old_vessel else vessel for vessel in turns.vessels}
    _move(state.suspects.by_vessel, old_vessel, new_vessel)
    for counts in turns.last_read, state.specification.vessels.passes, state.classes.vessels.passes:
        _move(counts, old_vessel, new_vessel)


def _move[Value](by_name: dict[str, Value], old: str, new: str) -> None:
    """Give an entry another key, if there is such an entry."""
    if old in by_name:
        by_name[new] = by_name.pop(old)
