"""Sweeps with every row recorded: beside their peers, at scale, and on more workers."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml

import dse
from dse.cluster import Workers
from dse.cluster.session import LOCAL_SETTINGS
from dse.models import Columns
from dse.offline import QUIET_SETTINGS
from dse.search.samplers import SAMPLERS, Problem
from dse.studies import predictor
from pipelines.benchmark import peers
from pipelines.benchmark.timing import Figures, Usage, usage

TUNE_TRIALS, PLAIN_TRIALS = 130, 330
SMALL_TRIALS, REPEATS, WORKER_REPEATS = 2000, 5, 3
CEILING_WORKERS, CEILING_TIMED_TRIALS = 500, 200_000
EMPTY_RAY = "import ray; ray.init('local', include_dashboard=False, object_store_memory=2**28); ray.shutdown()"
LEAN_RAY = "from dse.cluster.session import ray_session\nwith ray_session(): pass"


@contextmanager
def _sweep_file(model: str, sampler: str, trials: int) -> Iterator[Path]:
    settings = {"model": model, "search": {"sampler": sampler, "trials": trials}}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "sweep.yaml")
        file.write_text(peers.SWEEP.read_text() + yaml.safe_dump(settings))
        yield file


def _analytical(sampler: str, trials: int) -> Usage:
    """Of the whole command, with every kernel compiled beforehand."""
    peers.space()
    with _sweep_file("analytical", sampler, trials) as file:
        used = usage("sweep", file, "--out", file.with_name("out"))
        recorded = int((dse.load(file.with_name("out"), ["stage"])["stage"] == "search").sum())
    if recorded != trials:
        raise RuntimeError(f"{recorded:,} of {trials:,} trials were recorded")
    return used


def start() -> Figures:
    """A small sweep, in turns with Ray sessions that do nothing: Ray's own, and the leaner one that we start."""
    _analytical("nsga2", SMALL_TRIALS)
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or Ray probes the clouds' metadata addresses
        settings = os.environ | QUIET_SETTINGS | LOCAL_SETTINGS | {"HOME": home}
        empty = partial(usage, "-c", environment=settings, program=sys.executable)
        runs = [(_analytical("nsga2", SMALL_TRIALS), empty(EMPTY_RAY), empty(LEAN_RAY)) for _ in range(REPEATS)]
    sweep, plain, lean = np.median([[each.seconds for each in run] for run in runs], axis=0)
    yield f"NSGA-II, {SMALL_TRIALS:,} analytical trials", f"{sweep:.1f} s"
    yield "An empty Ray session", f"{plain:.1f} s; the sweep takes {sweep / plain:.2f} times that"
    yield "The same as we start it", f"{lean:.1f} s; the sweep takes {sweep / lean:.2f} times that"


def trials() -> Figures:
    os.environ.update(QUIET_SETTINGS)
    rates = {count: count / _analytical("nsga2", count).seconds for count in (20_000, 200_000)}
    for count, rate in rates.items():
        yield f"NSGA-II, {count:,} analytical trials", f"{count / rate:.1f} s, {rate:,.0f} trials a second"
    yield "Cost of a trial at 200,000 against 20,000", f"{rates[20_000] / rates[200_000]:.2f} times"
    for name, peer, count in (
        ("Ray Tune", peers.ray_tune, TUNE_TRIALS),
        ("Plain Optuna", peers.plain_optuna, PLAIN_TRIALS),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            rate = peer(count, Path(scratch))
        yield f"{name}, {count} trials", f"{rate:.1f} trials a second, 1/{rates[20_000] / rate:.0f} of that at 20,000"


def samplers() -> Figures:
    """On a function that costs nothing, with two objectives and six dimensions."""
    sizes = [100, 50, 40, 800, 6, 6]
    for name, count in (("nsga2", 200_000), ("tpe", 5000), ("sobol", 10_000_000), ("grid", 10_000_000)):
        sampler, ticks = SAMPLERS[name](Problem(sizes, 2, count, seed=0, batch=65_536)), [(0, time.process_time())]
        while len(points := sampler.ask()):
            first, rest = points[:, 0] / sizes[0], abs(points[:, 1:] / sizes[1:] - 0.3).sum(axis=1)
            sampler.tell(np.column_stack([first + rest, 1 - first**0.5 + rest]), np.zeros(len(points)))
            ticks.append((ticks[-1][0] + len(points), time.process_time()))
        done, clock = np.array(ticks).T
        fifths = np.diff(np.interp(np.linspace(0, count, 6), done, clock)) / (count / 5) * 1e6
        yield f"`{name}`, microseconds a trial in each fifth of {count:,}", ", ".join(f"{each:.4g}" for each in fifths)


def million() -> Figures:
    for sampler in ("sobol", "grid"):
        used = _analytical(sampler, 1_000_000)
        yield f"A million points, `{sampler}`", f"{used.seconds:.1f} s, driver {used.driver_gb:.2f} GB"


def ten_million() -> Figures:
    used = _analytical("sobol", 10_000_000)
    yield "Ten million points, `sobol`", f"{used.seconds:.0f} s, driver {used.driver_gb:.2f} GB"


def workers() -> Figures:
    peers.space()
    for sampler in ("sobol", "nsga2"):
        runs = [[_net_rates(sampler, SMALL_TRIALS, cores)[0] for cores in (1, 2)] for _ in range(WORKER_REPEATS)]
        one, two = np.median(runs, axis=0)
        figure = f"{one:.0f} and {two:.0f} a second, {two / one:.2f} times"
        yield f"Petri net, `{sampler}`, {SMALL_TRIALS:,} trials, on one worker and on two", figure


def ceiling() -> Figures:
    """The driver makes the steps and tasks of net predictions, but its workers answer from the analytical model.

    With two real workers it would mostly wait, and Ray's own timers would count as the cost of its few rows. The
    tasks are cut as for a large cluster, since many small ones cost the driver more.
    """
    peers.space()
    one_worker, _ = _net_rates("sobol", SMALL_TRIALS // 4, 1)
    for sampler, count in product(("sobol", "nsga2"), (1_000_000, 10_000_000)):
        with patch.object(predictor, "_predict", _predict_quickly), patch.object(Workers, "count", CEILING_WORKERS):
            _, most = _net_rates(sampler, count, 2, CEILING_TIMED_TRIALS)
        figure = f"{most:,.0f}, as many as {most / one_worker:,.0f} workers make at {one_worker:.0f} a second"
        yield f"Petri net, `{sampler}`, {count:,} trials: predictions for each second of the driver's CPU time", figure


def _predict_quickly(jobs: Sequence[predictor.Job], _model: str) -> Columns:
    return predictor._predict(jobs, "analytical")  # in a worker, which has no patch


class _Enough(Exception):
    """Ends a sweep whose pace is known."""


def _net_rates(sampler: str, count: int, cores: int, until: int | None = None) -> np.ndarray:
    """Return the predictions a second of wall time and of the driver's CPU time, up to the trial `until` or the last.

    The first quarter of those warms the workers up, and is not timed.
    """
    ticks, last = [], until or count

    def note(task: str, done: int, _total: int) -> None:
        if task.startswith("search") and done >= last / 4:
            ticks.append((done, time.perf_counter(), time.process_time()))
            if done >= last:
                raise _Enough

    with _sweep_file("cpn", sampler, count) as file, suppress(_Enough):
        dse.sweep(file, out=file.with_name("out"), workers=cores, progress=note)
    done, *clocks = np.subtract(ticks[-1], ticks[0])
    return done / np.array(clocks)


SECTIONS = (start, trials, samplers, million, ten_million, workers, ceiling)
