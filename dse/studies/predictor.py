"""Many predictions on workers. Rows that share a profile go together, and a row that fails carries its cause."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from dse.cluster import Crashed, Workers
from dse.errors import ConfigurationError
from dse.hardware import Designs, Gpu
from dse.kernels import build_launch
from dse.kernels.profiling import profile_kernel
from dse.models import Columns, Model, blank_columns, columns_of, evaluate_application, warm_up
from dse.progress import Progress, Tally
from dse.workloads import Workload
from dse.workloads.base import Request

# Rough seconds, only for packing jobs into tasks.
ROW_S = {"analytical": 2e-6, "cpn": 0.02}
JOB_S = 2e-3
COMPILE_S = 0.5
SHORTEST_TASK_S, LONGEST_TASK_S = 0.02, 4
ROWS_OF_A_PIECE = {"analytical": (16_384, 16_384), "cpn": (4, 64)}  # the fewest and the most
PIECES_OF_A_STEP = 128
TASKS_AHEAD = 2  # for each worker, that should be left when the oldest step has ended


@dataclass(frozen=True)
class Job:
    """One configuration on variants of one GPU."""

    workload: Workload
    configuration: Mapping[str, Any]
    gpu: Gpu
    hardware: Mapping[str, np.ndarray]  # a value for each row
    rows: np.ndarray  # where its results belong

    @property
    def profile_key(self) -> Hashable:
        """What jobs that have the same profiles have in common."""
        return self.workload.path, self.workload.kernel, tuple(self.configuration.items()), self.gpu.compute_capability

    @property
    def request(self) -> Request:
        return self.configuration, self.gpu.compute_capability

    def pieces(self, size: int) -> Iterator["Job"]:
        """Yield the job in pieces of at most so many rows."""
        for start in range(0, len(self.rows), size):
            part = slice(start, start + size)
            hardware = {name: values[part] for name, values in self.hardware.items()}
            yield replace(self, hardware=hardware, rows=self.rows[part])


class _Reply(Columns):
    """A task's columns. Its numbers travel as one array, since the driver pays for each array that it receives."""

    def __reduce__(self) -> tuple[Any, ...]:
        texts = {name: column for name, column in self.items() if column.dtype == object}
        names = [name for name in self if name not in texts]
        return _unpacked, (texts, names, np.stack([self[name] for name in names]))


def _unpacked(texts: Columns, names: list[str], numbers: np.ndarray) -> Columns:
    return texts | dict(zip(names, numbers, strict=True))


class _Step:
    """Rows that are on their way from the workers."""

    def __init__(self, workers: Workers, model: str, advance: Callable[[int], None], result: Columns) -> None:
        self._workers, self._model, self._advance, self._result = workers, model, advance, result
        self.missing = len(result["status"])

    def send(self, batches: list[list[Job]]) -> None:
        tasks = [partial(_predict, batch, self._model) for batch in batches]
        self._workers.start(tasks, partial(self._receive, batches))

    def finish(self) -> Columns:
        while self.missing:
            self._workers.wait()
        return self._result

    def _receive(self, batches: list[list[Job]], index: int, columns: Columns | Crashed) -> None:
        if isinstance(columns, Crashed) and len(batches[index]) > 1:
            self.send([[job] for job in batches[index]])  # one by one, to find the cause
            return
        rows = np.concatenate([job.rows for job in batches[index]])
        if isinstance(columns, Crashed):
            self._result["status"][rows] = f"crashed: {columns.cause}"
        else:
            _fill(self._result, rows, columns)
        self.missing -= len(rows)
        self._advance(len(rows))


class Predictor:
    """Packs jobs into tasks, and runs them on workers."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._profiled: set[Hashable] = set()
        self._tasks_of_a_step = 0

    def prepare(self, jobs: Sequence[Job], with_net: bool, progress: Progress) -> None:
        """Compile what the jobs need. On a first run one worker compiles the interpreter, and the others the rest."""
        distinct = _portable(list({job.profile_key: job for job in jobs if job.workload.needs_compiling}.values()))
        tasks: list[Callable[[], None]] = [partial(_compile, profile_kernel, job) for job in distinct[:1]]
        if with_net:
            tasks += [partial(warm_up, gpu) for gpu in {job.gpu.own_mechanisms: job.gpu for job in jobs}.values()]
        tasks += [partial(_compile, build_launch, job) for job in distinct[1:]]
        if not tasks:
            return
        tally = Tally(progress, "compile", len(tasks))
        for _ in self._workers.run(tasks):
            tally.add(1)

    @property
    def runs_short(self) -> bool:
        """Whether the workers have tasks, but so few that some would soon idle."""
        return 0 < self._workers.unfinished < TASKS_AHEAD * self._workers.count + self._tasks_of_a_step

    def predict(self, jobs: Sequence[Job], model: str, advance: Callable[[int], None]) -> Columns:
        """Return every column of the models, for rows 0 to n - 1. `advance` hears of the rows that are done."""
        return self.start(jobs, model, advance)()

    def start(
        self, jobs: Sequence[Job], model: str, advance: Callable[[int], None], later_rows: int = 0
    ) -> Callable[[], Columns]:
        """Start what `predict` does, and return the function that waits for its result.

        `later_rows` will be started before that is called, so the workers need not end these together.
        """
        step = _Step(self._workers, model, advance, _blank(jobs))
        # Pieces do not depend on the workers, so neither do the results. A small step is cut finer, to end evenly.
        size = int(np.clip(step.missing // PIECES_OF_A_STEP, *ROWS_OF_A_PIECE[model]))
        batches = self._packed([piece for job in _portable(jobs) for piece in job.pieces(size)], model, later_rows)
        self._tasks_of_a_step = len(batches)
        step.send(batches)
        return step.finish

    def _packed(self, jobs: Sequence[Job], model: str, later_rows: int) -> list[list[Job]]:
        """Return batches long enough to hide a task's cost, and shorter towards the end, so that none idles."""
        costs_s = []
        for job in jobs:
            compiles = job.workload.needs_compiling and job.profile_key not in self._profiled
            costs_s.append(JOB_S + len(job.rows) * ROW_S[model] + (COMPILE_S if compiles else 0))
            self._profiled.add(job.profile_key)
        batches: list[list[Job]] = []
        remaining_s, budget_s = sum(costs_s) + later_rows * ROW_S[model], 0.0
        for job, cost_s in zip(jobs, costs_s, strict=True):
            if budget_s <= 0:
                batches.append([])
                budget_s = min(max(remaining_s / (2 * self._workers.count), SHORTEST_TASK_S), LONGEST_TASK_S)
            batches[-1].append(job)
            remaining_s -= cost_s
            budget_s -= cost_s
        return batches


def _portable(jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs, each with as much of its workload as it needs. What only this process can compile, it does."""
    requests: dict[Workload, list[Request]] = {}
    for job in jobs:
        requests.setdefault(job.workload, []).append(job.request)
    compiled = {workload: workload.portable(own) for workload, own in requests.items()}  # on all cores at once
    return [replace(job, workload=compiled[job.workload].portable([job.request])) for job in jobs]


def _compile(make: Callable[..., object], job: Job) -> None:
    """Call `make` on each of the job's kernels that has code, to fill the cache."""
    with suppress(ConfigurationError):  # its rows will get the cause
        for launch in job.workload.application(job.configuration).launches:
            for mapping in launch.mappings(job.gpu.compute_capability):
                if mapping.kernel.code:
                    make(mapping.kernel.code, mapping.configuration, job.gpu.compute_capability)


def _predict(jobs: Sequence[Job], model: str) -> Columns:
    result, start = _blank(jobs), 0
    for job in jobs:
        rows = slice(start, start + len(job.rows))
        start = rows.stop
        designs = Designs(job.gpu, job.hardware)
        try:
            columns = evaluate_application(job.workload.application(job.configuration), designs, cast(Model, model))
        except ConfigurationError as error:
            result["status"][rows] = f"{error.status}: {error}"
        else:
            _fill(result, rows, columns)
    return _Reply(result)


def _blank(jobs: Sequence[Job]) -> Columns:
    return blank_columns(columns_of(*(job.gpu for job in jobs)), sum(len(job.rows) for job in jobs))


def _fill(result: Columns, rows: np.ndarray | slice, columns: Mapping[str, Any]) -> None:
    for name, values in columns.items():
        result[name][rows] = values
