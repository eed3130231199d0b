"""Notice vessels that take turns in one series, as behind a multiplexer, so that the healthy ones hide no fault."""

import msgspec

# What returns after no more than so many changes of name, and so many readings, has only been taking turns.
MOST_TURNS, LONGEST_WAIT = 32, 500


class Rota(msgspec.Struct):
    """The names that a series' readings have lately gone by."""

    name: str = ""  # of the latest reading
    turns: int = 0  # changes of name
    readings: int = 0
    left_at: dict[str, tuple[int, int]] = {}  # by earlier name, oldest first: those two counts as it was left
    returned: list[str] = []  # the names that have come back, and have not been away for too long since

    def take(self, name: str) -> None:
        """Note the name of the next reading."""
        self.readings += 1
        if name != self.name:
            self.turns += 1
            if self.left_at.pop(name, None) and name and name not in self.returned:
                self.returned.append(name)
            self.left_at[self.name], self.name = (self.turns, self.readings), name
        if self.left_at:
            oldest, (turns, readings) = next(iter(self.left_at.items()))
            if self.turns - turns >= MOST_TURNS or self.readings - readings >= LONGEST_WAIT:
                del self.left_at[oldest]
                self.returned = [other for other in self.returned if other != oldest]

    def rename(self, old: str, new: str) -> None:
        """Go on as if one name had always been another."""
        self.name = new if self.name == old else self.name
        self.left_at = {new if name == old else name: counts for name, counts in self.left_at.items()}
        self.returned = [new if name == old else name for name in self.returned]

    def __contains__(self, name: str) -> bool:
        """Return whether this name is being read, or may yet come back."""
        return name == self.name or name in self.left_at


class Turns(msgspec.Struct):
    """A vessel is a sample's name, or else a batch, that comes back after others have been read."""

    samples: Rota = msgspec.field(default_factory=Rota)
    batches: Rota = msgspec.field(default_factory=Rota)

    @property
    def named_vessel(self) -> str:
        """Return the latest reading's sample name, if that and another take turns."""
        samples = self.samples
        return samples.name if len(samples.returned) > 1 and samples.name in samples.returned else ""

    @property
    def vessel(self) -> str:
        """Return the latest reading's vessel in words, or nothing if it is of none."""
        if self.samples.name in self.samples.returned:
            return f"sample {self.samples.name}"
        return f"batch {self.batches.name}" if self.batches.name in self.batches.returned else ""

    @property
    def vessels(self) -> set[str]:
        """Return all the vessels that take turns, in the same words."""
        by_sample = {f"sample {name}" for name in self.samples.returned}
        return by_sample | {f"batch {name}" for name in self.batches.returned}


class FailingVessels(msgspec.Struct):
    """The vessels that keep an alarm standing, until each has passed for itself or is no longer read."""

    passes: dict[str, int] = {}  # by vessel: readings in a row since it failed

    def note_failure(self, turns: Turns) -> bool:
        """Note that the latest reading has failed. Return whether its vessel has now joined others that fail."""
        if not (vessel := turns.vessel):
            return False
        has_joined = bool(self.passes) and vessel not in self.passes
        self.passes[vessel] = 0
        return has_joined

    @property
    def in_words(self) -> str:
        """Return words to end an alarm's message with, if several vessels fail."""
        return f"; the alarm stands for {', '.join(self.passes)}" if len(self.passes) > 1 else ""

    def hold_alarm(self, turns: Turns, has_passed: bool, needed: int) -> bool:
        """Take a reading that has not failed, and return whether any vessel still lacks `needed` passes in a row."""
        if not self.passes:
            return False
        if (vessel := turns.vessel) in self.passes:
            self.passes[vessel] = self.passes[vessel] + 1 if has_passed else 0
        vessels = turns.vessels
        self.passes = {name: count for name, count in self.passes.items() if count < needed and name in vessels}
        return bool(self.passes)
