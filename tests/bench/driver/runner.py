"""Runs a section's trials in turn, and turns their outcomes into each row's samples."""

from .lab import Fault, Lab
from .results import Result
from .table import LOST, Outcome, Row, Section, Trial

Runs = list[Outcome | Fault]


def attempt(lab: Lab, trial: Trial) -> Outcome | Fault:
    try:
        return trial.run(lab)
    except Fault as fault:
        return fault
    finally:
        lab.clear()


def run_interleaved(lab: Lab, section: Section) -> dict[Trial, Runs]:
    """Every other round goes backwards, so that neither side always follows the other."""
    runs: dict[Trial, Runs] = {trial: [] for row in section.rows for trial in row.trials()}
    for number in range(section.rounds):
        for trial in reversed(runs) if number % 2 else runs:
            runs[trial].append(attempt(lab, trial))
    return runs


def samples(row: Row, who: str, runs: Runs, faults: list[str]) -> list[float]:
    values = []
    for run in runs:
        if isinstance(run, Fault):
            faults.append(f"{who}: {run}")
        elif row.unit is LOST:
            values.append(float(run.lost))
        elif run.lost:
            faults.append(f"{who} lost {run.lost:,} entries")
        else:
            values.append(run.figures[row.unit.figure] / row.unit.divisor)
    return values


def result_of(row: Row, runs: dict[Trial, Runs], revision: str) -> Result:
    result = Result(revision)
    result.ours = samples(row, "stbpf", runs[row.ours], result.faults)
    if row.peer:
        result.peer = samples(row, row.peer.name, runs[row.peer.trial], result.faults)
    if row.baseline:
        floors = samples(row, "the baseline", runs[row.baseline], result.faults)
        for side in result.ours, result.peer:
            side[:] = [value - floor for value, floor in zip(side, floors)]
    if row.identical and not result.faults:
        digests = {
            run.digest for trial in row.trials() for run in runs[trial] if isinstance(run, Outcome)
        }
        if len(digests) != 1 or "" in digests:
            result.faults.append("the outputs differ")
    return result


def measure(lab: Lab, section: Section, revision: str) -> dict[str, Result]:
    runs = run_interleaved(lab, section)
    return {row.name: result_of(row, runs, revision) for row in section.rows}
