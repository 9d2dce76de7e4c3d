"""Samplers behind one interface. A point is a row of level indices, one for each dimension."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import optuna
import pandas as pd

from dse.errors import InputError
from dse.search.optuna_samplers import blamed_on, quietly
from dse.search.pareto import best_first

MAX_TRIALS = 100_000_000
MIN_POPULATION, MAX_POPULATION = 8, 400  # the time to sort a population grows with its square
GENERATION = 16  # of a sampler that has no population
MOST_CHOICES = 16  # more numbers than these are a range, even if they are unevenly spaced
WIDE_RATIO = 10  # a range whose ends differ by this factor is searched on a logarithmic scale
INFEASIBLE_COST = 1e3  # above any logarithm
TPE_GOOD_TRIALS = 32
SHARE_OF_A_GENERATION, SHARE_IN_FLIGHT = 0.005, 0.02  # of the trials of a long search whose generations overlap
MAX_LAG = 32
CHILDREN_OF_A_PARENT = 4


@dataclass(frozen=True)
class Problem:
    sizes: Sequence[int]  # levels of each dimension
    objectives: int
    trials: int
    seed: int
    batch: int  # the most trials of one generation
    starts: Sequence[Sequence[int]] = ()  # points that NSGA-II and TPE try first
    dimensions: Mapping[str, np.ndarray] = field(default_factory=dict)  # their levels by name; by default numbered
    library: str | None = None  # `optuna` or `rustuna`, for NSGA-II and TPE; by default the trials decide
    overlap: bool = False  # whether trials take so long that NSGA-II should draw ahead of their results


class Sampler:
    """Proposes points by generations of a fixed size, so the same seed and results give the same points."""

    name: str  # for the user
    learns = False  # whether its points depend on what it is told
    lag = 0  # if it learns, the generations that it has not been told of when it draws the next

    def __init__(self, problem: Problem, trials: int, generation: int) -> None:
        self.trials = trials
        self._sizes, self._generation, self._asked = list(problem.sizes), generation, 0

    def ask(self) -> np.ndarray:
        """Return the next generation of points, which is empty when the search is over."""
        start, self._asked = self._asked, min(self.trials, self._asked + self._generation)
        count = self._asked - start
        if count == 0 or not self._sizes:
            return np.zeros((count, len(self._sizes)), np.int64)
        return self._points(start, count)

    def tell(self, values: np.ndarray, violations: np.ndarray) -> None:
        """Take the oldest open generation's `values`, to be minimised, and how far each trial is from feasible."""

    def replace(self, points: np.ndarray) -> None:
        """Take `points`, which an earlier run tried, as the last generation if it was another."""

    def _points(self, start: int, count: int) -> np.ndarray:
        raise NotImplementedError


class Grid(Sampler):
    """Tries every point once, or a seeded random subset if there are more points than trials."""

    name = "grid"

    def __init__(self, problem: Problem) -> None:
        points = math.prod(problem.sizes)
        if points >= 2**63:
            raise InputError(f"search.sampler: a grid of {points:.1e} points is too large; use sobol or nsga2")
        super().__init__(problem, min(points, problem.trials), problem.batch)
        self._subset = None
        if self.trials < points:
            self._subset = np.sort(np.random.default_rng(problem.seed).choice(points, self.trials, replace=False))

    def _points(self, start: int, count: int) -> np.ndarray:
        flat = np.arange(start, start + count) if self._subset is None else self._subset[start : start + count]
        return np.column_stack(np.unravel_index(flat, self._sizes))


class Sobol(Sampler):
    name = "SciPy's Sobol sequence"

    def __init__(self, problem: Problem) -> None:
        from scipy.stats import qmc

        super().__init__(problem, problem.trials, 2 ** int(math.log2(problem.batch)))
        self._sequence = qmc.Sobol(len(self._sizes), seed=problem.seed)

    def _points(self, start: int, count: int) -> np.ndarray:
        whole = self._sequence.random(1 << (count - 1).bit_length())  # SciPy insists on a power of two
        return (whole[:count] * self._sizes).astype(np.int64)


class StudySampler(Sampler):
    """Drives a sampler of Optuna, or of Rustuna (the Optuna team's Rust build), by the ask and tell of a study.

    The sampler sees the real names and values of the dimensions, and each trial's violation as a constraint.
    """

    learns = True

    def __init__(self, problem: Problem, sampler: Any, generation: int | None = None) -> None:
        population = getattr(sampler, "population_size", None)
        with blamed_on(type(sampler).__name__):
            super().__init__(problem, problem.trials, min(generation or int(population or GENERATION), problem.batch))
        self._is_optunas = isinstance(sampler, optuna.samplers.BaseSampler)
        self._library = import_module("optuna" if self._is_optunas else "rustuna")
        maker = type(sampler).__module__.partition(".")[0]
        self.name = type(sampler).__name__
        if maker in ("optuna", "rustuna"):
            self.name = f"{maker.title()}'s {self.name}"
        self._objectives = problem.objectives
        self._dimensions = problem.dimensions or {str(at): np.arange(size) for at, size in enumerate(problem.sizes)}
        self._suggestions = [_suggestion(name, levels) for name, levels in self._dimensions.items()]
        self._open_study(sampler)
        self._enqueue(problem.starts)

    def _open_study(self, sampler: Any) -> None:
        with quietly():
            self._study = self._library.create_study(directions=["minimize"] * self._objectives, sampler=sampler)
        if self._is_optunas:
            self._study.stop = self._stop  # Optuna's own refuses calls from outside `optimize`
        self._ignores_constraints = isinstance(sampler, optuna.samplers.CmaEsSampler)

    def _stop(self) -> None:
        """End the search with this generation. A sampler that has tried all its points asks for that."""
        self.trials = self._asked

    def _enqueue(self, points: Sequence[Sequence[int]]) -> None:
        for point in points:
            levels = zip(self._dimensions.items(), point, strict=True)
            self._study.enqueue_trial({name: values.item(level) for (name, values), level in levels})

    def _points(self, start: int, count: int) -> np.ndarray:
        return self._suggest(count)

    def _suggest(self, count: int) -> np.ndarray:
        self._pending, values = [], []
        with blamed_on(self.name), quietly():
            for _ in range(count):
                trial = self._study.ask()
                if self._is_optunas:  # without this, a genetic sampler leaves an enqueued trial out of its population
                    trial.relative_params  # noqa: B018
                self._pending.append(trial)
                values.append([suggest(trial) for suggest in self._suggestions])
            columns = zip(self._dimensions.values(), zip(*values, strict=True), strict=True)
            self._suggested = np.column_stack([_nearest_levels(levels, column) for levels, column in columns])
        return self._suggested

    def replace(self, points: np.ndarray) -> None:
        if not self._sizes or np.array_equal(points, self._suggested):
            return
        for trial in self._pending:
            self._study.tell(trial.number, state=self._library.trial.TrialState.FAIL)
        self._enqueue(points.tolist())
        self._suggest(len(points))

    def tell(self, values: np.ndarray, violations: np.ndarray) -> None:
        if not self._sizes:
            return
        # A failed trial has no values. It loses on its violation, whatever stands in for them.
        values = np.nan_to_num(values, nan=0.0)
        if self._ignores_constraints:  # it goes by rank alone, so the values can say the same
            values = np.where(violations[:, None] > 0, INFEASIBLE_COST + violations[:, None], values)
        with blamed_on(self.name):
            for trial, value, violation in zip(self._pending, values.tolist(), violations.tolist(), strict=True):
                if not self._ignores_constraints:
                    trial.set_constraint("violation", violation)
                self._study.tell(trial.number, value)


def _suggestion(name: str, levels: np.ndarray) -> Callable[[Any], Any]:
    """Return the function that asks a trial for a value of this dimension."""
    listed = levels.tolist()
    if levels.dtype != object:
        steps = np.unique(np.diff(levels).round(9)).tolist()
        if len(levels) > MOST_CHOICES and 0 < WIDE_RATIO * listed[0] <= listed[-1]:
            if steps == [1] and not (levels % 1).any():
                return lambda trial: trial.suggest_int(name, int(listed[0]), int(listed[-1]), log=True)
            return lambda trial: trial.suggest_float(name, listed[0], listed[-1], log=True)
        if len(steps) == 1 and not (levels % 1).any():
            low, high, step = int(listed[0]), int(listed[-1]), int(steps[0])
            return lambda trial: trial.suggest_int(name, low, high, step=step)
        if len(levels) > MOST_CHOICES:
            return lambda trial: trial.suggest_float(name, listed[0], listed[-1])
    return lambda trial: trial.suggest_categorical(name, listed)


def _nearest_levels(levels: np.ndarray, values: Sequence[Any]) -> np.ndarray:
    if levels.dtype == object:
        return pd.Index(levels).get_indexer(np.array(values, object))
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)


class _BuiltIn(StudySampler):
    """A sampler that both libraries have: Optuna's up to `optuna_limit` trials, and Rustuna's for a longer search.

    A study costs more time and memory with every trial. So one that holds `study_limit` trials is replaced by a
    new one, which starts from `survivors` of them.
    """

    optuna_limit: int
    study_limit: int
    survivors: int

    def __init__(self, problem: Problem, generation: int, class_name: str, **arguments: int) -> None:
        library = import_module(problem.library or ("optuna" if problem.trials <= self.optuna_limit else "rustuna"))
        self._new_sampler = partial(getattr(library.samplers, class_name), **arguments)
        self._seeds = np.random.default_rng(problem.seed)
        self._told: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        super().__init__(problem, self._new_sampler(seed=int(self._seeds.integers(2**32))), generation)

    def _choose_survivors(self, ranked: np.ndarray) -> np.ndarray:
        return ranked[: self.survivors]

    def _points(self, start: int, count: int) -> np.ndarray:
        if sum(len(points) for points, _, _ in self._told) >= self.study_limit:
            self._restart_study()
        return self._suggest(count)

    def tell(self, values: np.ndarray, violations: np.ndarray) -> None:
        super().tell(values, violations)
        if self._sizes:
            self._told.append((self._suggested, values, violations))

    def _restart_study(self) -> None:
        points, values, violations = map(np.concatenate, zip(*self._told, strict=True))
        distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])
        ranked = distinct[best_first(values[distinct], violations[distinct], self.survivors)]
        survivors = np.resize(self._choose_survivors(ranked), self.survivors)  # a small space may hold too few
        self._open_study(self._new_sampler(seed=int(self._seeds.integers(2**32))))
        self._enqueue(points[survivors].tolist())
        self._told = [(self._suggest(len(survivors)), values[survivors], violations[survivors])]
        super().tell(values[survivors], violations[survivors])


def _usual_generation(problem: Problem) -> int:
    """Return NSGA-II's generation. Each costs a round trip to the workers, so long searches take larger ones."""
    return int(np.clip(2 * math.sqrt(problem.trials), MIN_POPULATION, min(problem.batch, MAX_POPULATION)))


class Nsga2(_BuiltIn):
    optuna_limit = 4000
    study_limit = 8000

    def __init__(self, problem: Problem) -> None:
        self.survivors = _usual_generation(problem)
        super().__init__(problem, self.survivors, "NSGAIISampler", population_size=self.survivors)


class OverlappingNsga2(_BuiltIn):
    """Draws a generation while earlier ones are being predicted. The lag depends on the trials alone.

    Both libraries leave a trial out of the population if it ends after its generation is full. So each generation
    comes from a new study, which starts from the best trials so far.
    """

    optuna_limit = Nsga2.optuna_limit

    def __init__(self, problem: Problem) -> None:
        usual = _usual_generation(problem)
        generation = min(max(usual, int(SHARE_OF_A_GENERATION * problem.trials)), problem.batch)
        # The lag leaves fewer rounds of selection, so each must choose more strictly.
        self.survivors = max(MIN_POPULATION, usual // CHILDREN_OF_A_PARENT)
        super().__init__(problem, generation, "NSGAIISampler", population_size=self.survivors)
        self.lag = int(np.clip(SHARE_IN_FLIGHT * problem.trials / generation - 1, 1, MAX_LAG))
        self._open: deque[np.ndarray] = deque()

    def _points(self, start: int, count: int) -> np.ndarray:
        if self._told:
            self._restart_study()
        self._open.append(self._suggest(count))
        return self._open[-1]

    def tell(self, values: np.ndarray, violations: np.ndarray) -> None:
        if self._sizes:
            self._told.append((self._open.popleft(), values, violations))


def _nsga2(problem: Problem) -> Sampler:
    return OverlappingNsga2(problem) if problem.overlap else Nsga2(problem)


class Tpe(_BuiltIn):
    optuna_limit = 256
    study_limit = 384
    survivors = 256

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, GENERATION, "TPESampler", n_startup_trials=GENERATION)

    def _choose_survivors(self, ranked: np.ndarray) -> np.ndarray:
        """Return the best trials and a random part of the rest, since TPE sets the one against the other."""
        good, rest = np.split(ranked, [TPE_GOOD_TRIALS])
        return np.concatenate([good, self._seeds.permutation(rest)])[: self.survivors]


SAMPLERS: dict[str, Callable[[Problem], Sampler]] = {"nsga2": _nsga2, "tpe": Tpe, "sobol": Sobol, "grid": Grid}
