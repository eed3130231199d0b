"""Everything that was assumed or left out on the way to a training set."""

from dataclasses import dataclass, field

NAMES_IN_A_LINE = 50


@dataclass
class Notes:
    simulated: bool = False
    assumed: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason

    def say(self, note: str) -> None:
        if note not in self.assumed:
            self.assumed.append(note)

    def leave_out(self, what: str, why: str) -> None:
        self.left_out.setdefault(why, []).append(what)

    def lines(self, most: int = NAMES_IN_A_LINE) -> list[str]:
        return self.assumed + [f"left out, as {why}: {listed(names, most)}" for why, names in self.left_out.items()]

    def causes(self) -> str:
        """To end a message about too little data with."""
        reasons = sorted(self.left_out.items(), key=lambda item: -len(item[1]))[:3]
        return "".join(f"\n  left out, as {why}: {listed(names, 3)}" for why, names in reasons)


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
