"""Timing that is fair to every contender on a noisy machine."""

import time
from collections.abc import Callable, Mapping


def best_seconds(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 5, is_warm: bool = False
) -> dict[str, float]:
    """Warm each up, then let them take turns; keep each one's best round."""
    best = dict.fromkeys(contenders, float("inf"))
    for number in range(is_warm, rounds + 1):
        for name, run in contenders.items():
            started = time.perf_counter()
            run()
            if number:
                best[name] = min(best[name], time.perf_counter() - started)
    return best


def report(job: str, seconds: Mapping[str, float], per: int = 1) -> float:
    """Print each contender's time, and return how many times faster titerwatch is than the best of the rest."""
    peer = min((value for name, value in seconds.items() if name != "titerwatch"), default=0)
    ratio = peer / seconds["titerwatch"]
    times = ", ".join(f"{name} {value / per * 1e3:.4g}" for name, value in seconds.items())
    print(f"{job}: {f'{ratio:.1f}x the best peer' if peer else 'no peer'} (ms: {times})", flush=True)
    return ratio
