"""A whole search: sample designs, give the best their best mappings, and confirm them with a second model."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
from optuna.samplers import BaseSampler
from threadpoolctl import threadpool_limits

from dse.errors import InputError
from dse.search.archive import Archive
from dse.search.goal import Goal
from dse.search.objectives import SPEEDUP
from dse.search.pareto import on_front
from dse.search.samplers import MAX_TRIALS, SAMPLERS, Problem, StudySampler
from dse.search.space import GridSpace, Mappings, Predict, Space, is_reply, with_mappings

DEFAULT_TRIALS = 2000
REFERENCE_MAPPINGS = 4  # the second model's tries on a reference design, for each workload and objective
MAX_FRONT = 4096  # designs that get their best mappings
MAX_ROWS_AHEAD = 250_000  # in steps that have started; each takes about 1 kB


class Evaluator(ABC):
    """Predicts the steps of a search."""

    @property
    def runs_short(self) -> bool:
        """Whether it should be given another step before the oldest is awaited."""
        return False

    @abstractmethod
    def begin(self, stage: str, model: str, rows: int) -> None:
        """Announce a `stage` in which `model` predicts at most so many `rows`, or 0 if that is not known."""

    @abstractmethod
    def evaluate(self, stage: str, step: int, requests: pd.DataFrame, model: str) -> pd.DataFrame:
        """Return the `requests`, in order, with `stage`, `status`, `violation` and every objective by `model`.

        A stored step of the `search` stage may hold other requests, if the plan's sampler is not one of SAMPLERS.
        """

    def start(
        self, stage: str, step: int, requests: pd.DataFrame, model: str, later_rows: int = 0
    ) -> Callable[[], pd.DataFrame]:
        """Start to `evaluate`, and return the function that gives the rows. `later_rows` do not wait for them."""
        return partial(self.evaluate, stage, step, requests, model)


@dataclass(frozen=True)
class Fidelity:
    """One of the evaluator's models, and how much work a search can afford to give it."""

    name: str
    batch: int  # the most rows of one step, which is what an interrupted search loses
    mappings: int  # the mappings of each workload that are tried on each shortlisted design
    designs: int  # the designs that are shortlisted beside those on the front
    is_slow: bool = False  # whether predicting a generation takes much longer than drawing it


@dataclass(frozen=True)
class Plan:
    sampler: str | BaseSampler  # one of SAMPLERS, or any of Optuna
    trials: int | None
    seed: int
    screen: Fidelity  # the first model, which predicts every trial
    confirm: Fidelity | None  # the second, costly model, which predicts the best
    confirmations: int | None = None  # runs of the second model; by default, as many as are worth it


@dataclass(frozen=True)
class Outcome:
    """What a search found, as tables of candidates like those of `Goal.candidates`."""

    front: pd.DataFrame  # by the last model, in the order of the first objective
    finalists: pd.DataFrame  # the feasible candidates from which the front was drawn
    reference: pd.DataFrame  # the reference designs with their best mappings, by the same model
    sample: pd.DataFrame  # of the search, by the first model
    searched: pd.DataFrame  # all of it, as far as `Archive.listed` goes
    confirmed: pd.DataFrame  # everything that the second model scored
    agreement: pd.DataFrame  # its rows, with the first model's `screened_time_ms`
    trials: int
    sampler: str  # the one that drove the search, with its library


class Exploration:
    """A search of `fields` and `mappings` for `goal`. Run again on an evaluator that stores its steps, it resumes."""

    def __init__(
        self, fields: Mapping[str, np.ndarray], mappings: Mapping[str, Mappings], goal: Goal, plan: Plan
    ) -> None:
        self._goal, self._plan, self._fields = goal, plan, list(fields)
        is_grid = plan.sampler == "grid"
        self._space = GridSpace(fields, mappings) if is_grid else Space(fields, mappings)
        trials = plan.trials or (MAX_TRIALS if is_grid else DEFAULT_TRIALS)
        if is_grid and not plan.trials and np.prod(self._space.sizes, dtype=float) > MAX_TRIALS:
            raise InputError(f"search: the grid has more than {MAX_TRIALS:,} points; set `trials` or coarser steps")
        batch = max(1, plan.screen.batch // self._space.rows_per_trial)
        problem = Problem(
            self._space.sizes,
            len(goal.objectives),
            trials,
            plan.seed,
            batch,
            dimensions=self._space.dimensions,
            overlap=plan.screen.is_slow,
        )
        sampler = plan.sampler
        self._sampler = SAMPLERS[sampler](problem) if isinstance(sampler, str) else StudySampler(problem, sampler)
        self._archive = Archive(goal, self._fields, self._sampler.trials)
        self.first_requests = self._space.requests(self._sampler.ask(), first_trial=0)

    def run(self, evaluator: Evaluator, references: Sequence[pd.DataFrame]) -> Outcome:
        """Search with `evaluator`, score the `references`, which need not lie in the space, and return the outcome.

        Each table of `references` lists the same designs. One that cannot run as a table has it is taken from the next.
        """
        plan, goal = self._plan, self._goal
        self._search(evaluator)
        reference = self._reference(evaluator, references)
        mappings = self._archive.mappings(plan.screen.mappings)
        final = self._archive.best().drop(columns="distance")
        agreement = pd.DataFrame()
        # A trial holds one mapping of each workload, and seldom the best of all of them at once.
        if plan.confirm or (len(mappings) > 1 and self._space.rows_per_trial == len(mappings)):
            designs = self._archive.shortlist(plan.screen.designs if plan.confirm else MAX_FRONT, plan.screen.designs)
            requests = with_mappings(designs, mappings)
            rows = self._stage(evaluator, "remap", plan.screen, len(requests))(requests)
            if plan.confirm:
                rows = agreement = self._confirm(evaluator, rows, plan.confirm)
            final = goal.candidates(rows, self._fields)
        finalists = final[final["violation"] == 0]
        return Outcome(
            front=self._front(finalists),
            finalists=finalists,
            reference=reference,
            sample=self._archive.sample(),
            searched=self._archive.listed(),
            confirmed=final if plan.confirm else final.iloc[:0],
            agreement=agreement,
            trials=self._sampler.trials,
            sampler=self._sampler.name,
        )

    def _reference(self, evaluator: Evaluator, references: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """Give each design its best of all the mappings that ran, within those constraints that it can meet."""
        plan, goal = self._plan, self._goal
        mappings = self._archive.mappings(plan.screen.batch)
        if SPEEDUP in goal.names:  # which is taken over the best of all mappings
            mappings = {name: np.arange(len(each.levels)) for name, each in self._space.mappings.items()}
        fields = list(references[0].columns)
        screen = self._stage(evaluator, "reference", plan.screen, fields=fields)
        confirm = self._stage(evaluator, "reference", plan.confirm, fields=fields) if plan.confirm else None
        found, missing = [], np.arange(len(references[0]))
        for attempt, designs in enumerate(references):
            trials = -1 - missing - attempt * len(designs)  # negative, unlike those of the search
            rows = goal.relaxed(screen(with_mappings(designs.iloc[missing].assign(trial=trials), mappings)))
            if confirm:
                rows = goal.relaxed(confirm(goal.best_rows(rows, REFERENCE_MAPPINGS)))
            found.append(self._best_of_each(goal.candidates(rows[rows["status"] == "ok"], fields)))
            missing = missing[~np.isin(trials, found[-1]["trial"])]
            if not len(missing):
                break
        return pd.concat(found, ignore_index=True)

    def _confirm(self, evaluator: Evaluator, screened: pd.DataFrame, model: Fidelity) -> pd.DataFrame:
        from dse.search.confirm import Confirmation  # SciPy takes a while to import

        plan = self._plan
        confirmation = Confirmation(self._goal, self._space, screened, self._sampler.trials, plan.seed)
        refine = self._stage(evaluator, "refine", plan.screen)

        def screen(requests: pd.DataFrame) -> pd.DataFrame:
            rows = refine(requests)
            self._archive.add_refined(rows)
            return rows

        confirm = self._stage(evaluator, "confirm", model, confirmation.limit(plan.confirmations))
        with threadpool_limits(1):  # the matrices are small, and idle threads would spin on the workers' cores
            return confirmation.run(screen, confirm, plan.confirmations)

    def _search(self, evaluator: Evaluator) -> None:
        """Steps overlap by the sampler's lag, or as far as the workers need if it learns nothing from them.

        They end in order, so no result depends on the workers.
        """
        model, sampler = self._plan.screen.name, self._sampler
        later_rows = sampler.trials * self._space.rows_per_trial
        evaluator.begin("search", model, later_rows)
        started: deque[tuple[pd.DataFrame, Callable[[], pd.DataFrame]]] = deque()
        for step, requests in enumerate(self._generations()):
            later_rows -= len(requests)
            ahead = min(later_rows, sampler.lag * len(requests)) if sampler.learns else later_rows
            started.append((requests, evaluator.start("search", step, requests, model, ahead)))
            while started and not self._may_draw_ahead(evaluator, len(started), len(requests)):
                self._learn(*started.popleft())
        while started:
            self._learn(*started.popleft())

    def _may_draw_ahead(self, evaluator: Evaluator, open_steps: int, rows_of_a_step: int) -> bool:
        if self._sampler.learns:
            return open_steps <= self._sampler.lag
        return evaluator.runs_short and open_steps * rows_of_a_step <= MAX_ROWS_AHEAD

    def _learn(self, requests: pd.DataFrame, finish: Callable[[], pd.DataFrame]) -> None:
        rows = finish()
        if not isinstance(self._plan.sampler, str) and not is_reply(rows, requests):
            self._sampler.replace(self._space.points(rows))  # an unseeded sampler, in a search that is resumed
        candidates = self._goal.candidates(rows, self._fields)
        self._sampler.tell(self._goal.costs(candidates), candidates["violation"].to_numpy())
        self._archive.add(rows, candidates)

    def _generations(self) -> Iterator[pd.DataFrame]:
        requests = self.first_requests
        yield requests
        while len(points := self._sampler.ask()):
            requests = self._space.requests(points, int(requests["trial"].iloc[-1]) + 1)
            yield requests

    def _stage(
        self, evaluator: Evaluator, stage: str, model: Fidelity, rows: int = 0, fields: Sequence[str] = ()
    ) -> Predict:
        """Begin a stage, and return the function that predicts its requests, which may set further `fields`."""
        evaluator.begin(stage, model.name, rows)
        steps, columns = count(), list(dict.fromkeys([*self.first_requests.columns, *fields]))

        def predict(requests: pd.DataFrame) -> pd.DataFrame:
            parts = (requests.iloc[start : start + model.batch] for start in range(0, len(requests) or 1, model.batch))
            predicted = [evaluator.evaluate(stage, next(steps), part[columns], model.name) for part in parts]
            return pd.concat(predicted, ignore_index=True)

        return predict

    def _front(self, candidates: pd.DataFrame) -> pd.DataFrame:
        front = candidates[on_front(self._goal.costs(candidates))]
        return front.iloc[np.argsort(self._goal.costs(front)[:, 0], kind="stable")].reset_index(drop=True)

    def _best_of_each(self, candidates: pd.DataFrame) -> pd.DataFrame:
        order = np.lexsort((self._goal.costs(candidates)[:, 0], candidates["violation"], -candidates["trial"]))
        return candidates.iloc[order].drop_duplicates("trial").reset_index(drop=True)
