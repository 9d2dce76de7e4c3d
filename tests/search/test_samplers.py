"""One contract, run on every sampler."""

import itertools

import numpy as np
import optuna
import pytest

from dse.search.optuna_samplers import make, sampler_digest
from dse.search.samplers import SAMPLERS, Nsga2, Problem, StudySampler, Tpe

NAMED = ["NSGAIIISampler", "CmaEsSampler", "RandomSampler"]
RUSTUNAS = ["rustuna nsga2", "rustuna tpe"]
OVERLAPPING = ["overlapping optuna nsga2", "overlapping rustuna nsga2"]


def sampler_of(name, sizes, trials, seed=0, **others):
    overlap = name in OVERLAPPING
    library, _, name = name.removeprefix("overlapping ").rpartition(" ")
    problem = Problem(sizes, 1, trials, seed, batch=32, library=library or None, overlap=overlap, **others)
    return SAMPLERS[name](problem) if name in SAMPLERS else StudySampler(problem, make({"name": name}, seed))


def search(name, sizes, trials, seed=0):
    """Minimises the distance to the point (3, 3, ...), where the first coordinate must be at least 5."""
    sampler, asked = sampler_of(name, sizes, trials, seed), []
    while len(points := sampler.ask()):
        asked.append(points)
        if len(asked) > sampler.lag:
            points = asked[-1 - sampler.lag]
            violation = np.maximum(0, 5 - points[:, :1]).sum(axis=1)
            sampler.tell(abs(points - 3.0).sum(axis=1, keepdims=True), violation.astype(float))
    assert max(map(len, asked)) <= 32
    return np.concatenate(asked)


@pytest.mark.parametrize("name", [*SAMPLERS, *NAMED, *RUSTUNAS, *OVERLAPPING])
def test_gives_the_asked_number_of_points_inside_the_space_by_its_seed(name):
    sizes = [2, 7, 40]
    points = search(name, sizes, 101)
    assert points.shape == (101, 3)
    assert (points >= 0).all() and (points < sizes).all()
    assert set(points[:, 0]) == {0, 1}
    assert (search(name, sizes, 101) == points).all()
    assert (search(name, sizes, 101, seed=1) != points).any()


@pytest.mark.parametrize("name", [*SAMPLERS, *OVERLAPPING])
def test_a_space_of_one_point(name):
    assert search(name, [], 5).shape == (1 if name == "grid" else 5, 0)


def test_a_grid_visits_each_point_once():
    assert search("grid", [3, 4, 5], 1000).tolist() == list(map(list, itertools.product(range(3), range(4), range(5))))
    assert len(np.unique(search("grid", [3, 4, 5], 50), axis=0)) == 50


def test_sobol_points_cover_each_dimension_evenly():
    assert (np.bincount(search("sobol", [8, 16], 256)[:, 1]) == 16).all()


@pytest.mark.parametrize("name", ["nsga2", "optuna tpe", "CmaEsSampler", *RUSTUNAS, *OVERLAPPING])
def test_learning_samplers_close_in_on_the_constrained_optimum(name):
    late = search(name, [30, 30, 30], 480)[-64:]
    assert (abs(np.median(late, axis=0) - [5, 3, 3]) <= 2).all()
    assert np.median(late[:, 0]) >= 5


@pytest.mark.parametrize("name", OVERLAPPING)
@pytest.mark.parametrize("best", range(3))
def test_every_generation_that_was_drawn_ahead_can_become_the_parents(name, best):
    sampler, asked = sampler_of(name, [10**6] * 8, 1000), []
    assert sampler.lag == 1
    for step in range(4):
        asked.append(sampler.ask())
        if step:
            sampler.tell(np.full((32, 1), float(step - 1 != best)), np.zeros(32))
    # A value that a generation was the first to have is not drawn again by chance.
    new_values = np.setdiff1d(asked[best], asked[:best])
    assert np.isin(sampler.ask(), new_values).mean() > 0.05


@pytest.mark.parametrize(("name", "memory"), [("nsga2", 96), ("rustuna nsga2", 96), ("tpe", 384)])
def test_a_study_stays_small_and_hands_on_what_it_learned(name, memory):
    sampler, distances = sampler_of(name, [50] * 4, 5 * memory // 2 + 500), []
    sampler.study_limit = memory
    while len(points := sampler.ask()):
        assert len(sampler._study.trials) <= memory + 32
        distances.append(abs(points - 20.0).sum(axis=1, keepdims=True))
        sampler.tell(distances[-1], np.zeros(len(points)))
    assert max(map(np.median, distances[-8:])) < np.median(distances[0]) / 2


@pytest.mark.parametrize(("kind", "name"), [(Nsga2, "NSGAIISampler"), (Tpe, "TPESampler")])
def test_optuna_drives_up_to_its_limit_and_rustuna_beyond(kind, name):
    names = [kind(Problem([5], 2, kind.optuna_limit + more, 0, 32)).name for more in (0, 1)]
    assert names == [f"Optuna's {name}", f"Rustuna's {name}"]


@pytest.mark.parametrize("name", ["nsga2", "tpe", *RUSTUNAS])
def test_a_sampler_sees_real_names_and_values_and_names_as_categories(name):
    dimensions = {
        "gpu": np.array(["t4", "a100", "l4"], object),
        "sm_count": np.arange(40, 161, 8),
        "l2_mib": np.array([10.0, 20, 80]),
        "share": np.linspace(0, 1, 101),
    }
    sampler = sampler_of(name, list(map(len, dimensions.values())), 40, dimensions=dimensions, starts=[[2, 1, 2, 7]])
    points = sampler.ask()
    sampler.tell(np.ones((len(points), 1)), np.zeros(len(points)))
    assert points[0].tolist() == [2, 1, 2, 7]
    for point, trial in zip(points, sampler._study.trials, strict=True):
        expected = {key: levels[level] for (key, levels), level in zip(dimensions.items(), point, strict=True)}
        assert trial.params == pytest.approx(expected, abs=0.005)


def test_a_sampler_that_has_tried_all_its_points_ends_the_search():
    points = search("BruteForceSampler", [6, 7], 1000)
    assert len(np.unique(points, axis=0)) == 42 and len(points) < 100


def test_a_genetic_sampler_breeds_from_the_points_that_replace_its_own():
    sampler = StudySampler(Problem([100] * 3, 1, 16, 0, 32), optuna.samplers.NSGAIISampler(population_size=8, seed=0))
    sampler.ask()
    sampler.replace(np.full((8, 3), 77))
    sampler.tell(np.ones((8, 1)), np.zeros(8))
    assert (sampler.ask() == 77).mean() > 0.4


def test_arguments_from_a_file_may_be_optunas_objects_and_the_seed_is_a_default():
    entry = {"name": "nsga2", "crossover": {"name": "SBXCrossover", "eta": 7}, "mutation": "PolynomialMutation"}
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        parts = optuna.samplers.nsgaii
        same = optuna.samplers.NSGAIISampler(
            crossover=parts.SBXCrossover(7), mutation=parts.PolynomialMutation(), seed=5
        )
    assert sampler_digest(make(entry, 5)) == sampler_digest(make(entry | {"seed": 5}, 6)) == sampler_digest(same)
    assert sampler_digest(make(entry, 6)) != sampler_digest(same)
    assert sampler_digest(optuna.samplers.TPESampler()) == sampler_digest(optuna.samplers.TPESampler())
