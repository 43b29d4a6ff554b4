"""Timing, and the rows of the table."""

import statistics
import time
from collections.abc import Callable


def row(work: str, ours: str, peer: str = "", ratio: str = "") -> None:
    print(f"| {work} | {ours} | {peer} | {ratio} |", flush=True)


def race(work: str, ours: float, peer: str, theirs: float, unit: str = "µs") -> None:
    row(work, f"{ours:.3g} {unit}", f"{peer} {theirs:.4g} {unit}", f"{theirs / ours:.1f}× faster")


def medians(rounds: int, *sides: Callable[[], object]) -> list[float]:
    """In seconds. The sides take turns."""

    def once(side: Callable[[], object]) -> float:
        started = time.perf_counter()
        side()
        return time.perf_counter() - started

    return [
        statistics.median(times) for times in zip(*([once(side) for side in sides] for _ in range(rounds)), strict=True)
    ]
