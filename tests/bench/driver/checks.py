"""Each counts the entries in a reader's output, so that no ratio comes from doing less."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .lab import Lab
from .tracers import OUTPUT, count_ctf_events

PIECE = 1 << 22


class Check(Protocol):
    def count(self, lab: Lab, printed: Path) -> float:
        ...


@dataclass(frozen=True)
class Words:
    word: bytes
    each: int = 1

    def count(self, lab: Lab, printed: Path) -> float:
        found = 0
        with printed.open("rb") as file:
            while piece := file.read(PIECE) + file.readline():
                found += piece.count(self.word)
        return found / self.each


@dataclass(frozen=True)
class Size:
    each: int

    def count(self, lab: Lab, printed: Path) -> float:
        return printed.stat().st_size / self.each


@dataclass(frozen=True)
class Numbers:
    """The sum of what the pattern's group matches."""

    pattern: bytes

    def count(self, lab: Lab, printed: Path) -> float:
        return sum(int(number) for number in re.findall(self.pattern, printed.read_bytes()))


@dataclass(frozen=True)
class CtfEvents:
    def count(self, lab: Lab, printed: Path) -> float:
        return count_ctf_events(lab, lab.scratch / OUTPUT)


def varint(data: bytes, at: int) -> tuple[int, int]:
    """Gives the number and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def protobuf_fields(message: bytes, wanted: int) -> Iterator[bytes]:
    """pprof has only varints and fields with a length."""
    at = 0
    while at < len(message):
        key, start = varint(message, at)
        value, at = varint(message, start)
        if key & 7:
            start, at = at, at + value
        if key >> 3 == wanted:
            yield message[start:at]


@dataclass(frozen=True)
class PprofSamples:
    def count(self, lab: Lab, printed: Path) -> float:
        sample, value = 2, 2
        samples = protobuf_fields(gzip.decompress(printed.read_bytes()), sample)
        return sum(varint(next(protobuf_fields(each, value)), 0)[0] for each in samples)
