"""The workloads and the options that many rows use."""

from dataclasses import replace

from .tracers import OUTPUT, Load

MILLION = 1_000_000
KIB = 1024

BY_CLOCK = "run --order clock -o /dev/null"
RUN = f"run -o {OUTPUT}"
RECORD = f"record -o {OUTPUT}"


def flood(entries: int, action: str = "getppid", threads: int = 1) -> Load:
    """Eight records a call, as fast as it can."""
    calls = entries // 8 // threads
    return Load(action, calls, silent_calls=min(calls, 100_000), records=8, threads=threads)


def paced(entries: int, size: int, action: str = "getppid") -> Load:
    """A flood that rests after each 4 MiB or so, for records that no reader could keep up with."""
    return replace(
        flood(entries, action),
        size=size,
        burst=4 * KIB * KIB // (8 * (size + 32)),
        pause=4 * MILLION,
    )


def trickle(threads: int) -> Load:
    """One record every 20 microseconds."""
    return Load("getppid", 10_000, silent_calls=5_000, threads=threads, period=20_000)
