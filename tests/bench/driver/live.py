"""Trials with a tracer attached to a running process."""

import hashlib
import json
import time
from array import array
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import mean

from .lab import BUILT, STBPF, Command, Fault, Lab
from .table import Outcome, Peer
from .tracers import OUTPUT, Load, Stbpf, Tracer, attached, bpftrace, output_files


def scaled(lab: Lab, load: Load) -> Load:
    return replace(load, calls=lab.scaled(load.calls), silent_calls=lab.scaled(load.silent_calls))


def expect(what: str, found: int, made: int) -> None:
    if found != made:
        raise Fault(f"{found:,} {what} where {made:,} were made")


def added_cost(load: Load, times: list[dict[str, int]]) -> float:
    """CPU time for each record, beyond that of a call that writes nothing."""
    return (
        mean(
            thread["loud_cpu"] / load.calls - thread["silent_cpu"] / load.silent_calls
            for thread in times
        )
        / load.records
    )


@dataclass(frozen=True)
class Live:
    tracer: Tracer
    load: Load
    digested: bool = False

    def run(self, lab: Lab) -> Outcome:
        load = scaled(lab, self.load)
        capture = self.tracer.trace(lab, load)
        exited = time.time_ns()
        if capture.lost:
            return Outcome({}, capture.lost)
        expect("entries arrived", capture.entries, load.made)

        times = lab.json("workload.json")
        began = min(thread["began"] for thread in times)
        ended = max(thread["ended"] for thread in times)
        files = output_files(lab)
        written = max([file.stat().st_mtime_ns for file in files] or [exited])
        figures = capture.figures | {
            "elapsed": (ended - began) / load.calls,
            "rate": load.made * 1e9 / (max(written, ended) - began),
            "bytes": sum(file.stat().st_size for file in files) / load.made,
        }
        if load.silent_calls:
            figures["cost"] = added_cost(load, times)
        return Outcome(figures, digest=digest_of(files) if self.digested else "")


def peer(name: str, tracer: Tracer, load: Load) -> Peer:
    return Peer(name, Live(tracer, load))


def digest_of(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Token:
    """How many entries in a million come out after one that they caused."""

    order: str
    passes: int

    def run(self, lab: Lab) -> Outcome:
        load = Load("token", self.passes // 2, threads=2)
        outcome = Live(Stbpf("write", f"run --order {self.order} -o {OUTPUT}"), load).run(lab)
        counters = array("q", (lab.scratch / OUTPUT).read_bytes())[::2]
        swaps = sum(later < earlier for earlier, later in pairwise(counters))
        return Outcome({"swaps": swaps * 1e6 / len(counters)}, outcome.lost)


@dataclass(frozen=True)
class StartToExit:
    """`arguments` are stbpf's; with none, it times bpftrace."""

    arguments: tuple[str | Path, ...] = ()
    back_to_back: bool = False

    def run(self, lab: Lab) -> Outcome:
        ours: Command = [STBPF, "run", *self.arguments, "--", "/bin/true"]
        # Just after one tracer has left a tracepoint, the kernel makes the next wait to attach.
        if self.back_to_back:
            lab.run(ours)
        else:
            time.sleep(0.3)
        return Outcome({"elapsed": lab.run(ours if self.arguments else bpftrace(["/bin/true"]))})


def cpu_time(pid: int) -> int:
    return sum(
        int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")
    )


@dataclass(frozen=True)
class Idle:
    """The loader's share of one CPU while its target waits."""

    arguments: tuple[str | Path, ...]

    def run(self, lab: Lab) -> Outcome:
        with lab.start(["cat"]) as idler, attached(
            lab, [*self.arguments, "--pid", idler.pid]
        ) as loader:
            time.sleep(0.7)
            before, began = cpu_time(loader.pid), time.monotonic_ns()
            time.sleep(2)
            return Outcome(
                {"share": (cpu_time(loader.pid) - before) / (time.monotonic_ns() - began)}
            )


@dataclass(frozen=True)
class SimulatedDrain:
    order: str
    cpus: int
    entries: int

    def run(self, lab: Lab) -> Outcome:
        made = lab.scaled(self.entries)
        times = json.loads(lab.output_of([BUILT / "drain", self.order, self.cpus, made]))
        expect("entries in order", times["entries"], made)
        return Outcome(
            {
                "rate": made * 1e9 / times["elapsed"],
                "draining": times["draining"] / made,
                "merging": times["merging"] / made,
            }
        )
