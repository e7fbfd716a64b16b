"""What the table is made of. Trials compare by value, so rows that name the same one share it."""

from dataclasses import dataclass
from typing import Protocol

from .lab import Lab


@dataclass
class Outcome:
    figures: dict[str, float]
    lost: int = 0  # if any, no other figure of the run counts
    digest: str = ""  # of the output, where a peer's must be identical


class Trial(Protocol):
    def run(self, lab: Lab) -> Outcome:
        ...


@dataclass(frozen=True)
class Unit:
    figure: str  # the key in Outcome.figures
    symbol: str
    divisor: float = 1


COST = Unit("cost", "ns")
RATE = Unit("rate", "M/s", 1e6)
BYTES = Unit("bytes", "B")
MEMORY = Unit("memory", "MiB", 1 << 20)
LOST = Unit("lost", "lost")
NANOSECONDS = Unit("elapsed", "ns")
MICROSECONDS = Unit("elapsed", "µs", 1e3)
MILLISECONDS = Unit("elapsed", "ms", 1e6)


@dataclass(frozen=True)
class Target:
    bound: float
    is_least: bool = False
    of_ratio: bool = True  # otherwise of stbpf's own figure

    def is_met_by(self, value: float) -> bool:
        return value >= self.bound if self.is_least else value <= self.bound


def at_most(ratio: float) -> Target:
    return Target(ratio)


def at_least(ratio: float) -> Target:
    return Target(ratio, is_least=True)


def up_to(figure: float) -> Target:
    return Target(figure, of_ratio=False)


@dataclass(frozen=True)
class Peer:
    name: str
    trial: Trial


@dataclass(frozen=True)
class Row:
    name: str  # unique in the table: results are saved under it
    unit: Unit
    ours: Trial
    peer: Peer | None = None
    target: Target | None = None
    baseline: Trial | None = None  # its figure is taken off both sides
    identical: bool = False  # both sides must give the same bytes
    is_large: bool = False  # only for --full

    def trials(self) -> list[Trial]:
        sides = self.baseline, self.ours, self.peer.trial if self.peer else None
        return [trial for trial in sides if trial]


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Row]
    rounds: int = 3
