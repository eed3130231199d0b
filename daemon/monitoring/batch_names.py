"""Let a series go on where it was when a batch gets another name, and not take that for a new batch."""

from titerwatch.daemon.monitoring.series import SeriesState


def rename_batch(state: SeriesState, old: str, new: str) -> None:
    """Put the new name wherever the series remembers the old one."""
    for memory in state, *state.vessels.values():
        if memory.batch == old:
            memory.batch = new
        _move(memory.waiting, old, new)
        _move(memory.drifting, old, new)
    state.turns.batches.rename(old, new)
    for window in state.smoother.windows:
        if window.batch == old:
            window.batch = new

    old_vessel, new_vessel = f"batch {old}", f"batch {new}"  # as `Turns` names batches that share a probe
    _move(state.suspects.by_vessel, old_vessel, new_vessel)
    for check in state.specification, state.warning, state.classes:
        _move(check.vessels.passes, old_vessel, new_vessel)


def _move[Value](by_name: dict[str, Value], old: str, new: str) -> None:
    """Give an entry another key, if there is such an entry."""
    if old in by_name:
        by_name[new] = by_name.pop(old)
