"""A sweep file, with all that it names loaded and checked before anything runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from optuna.samplers import BaseSampler

from dse.cache import digest
from dse.errors import InputError, unknown_name, within
from dse.files import configs_dir, read_yaml, validated
from dse.hardware import Designs, Field, Gpu, area_mm2, load_gpu
from dse.hardware.copies import GpuCopies, copies_of
from dse.measurements import match, read_measurements
from dse.search import Constraint, Exploration, Fidelity, Goal, Mappings, Plan, mapping_column
from dse.search.objectives import MAXIMISE, MINIMISE, SPEEDUP, objective_name
from dse.search.optuna_samplers import make, sampler_digest
from dse.studies.choices import Choices, choices_of
from dse.studies.design_space import design_space, has_buildable_designs
from dse.studies.measured import Point, format_needs, points_of
from dse.studies.sweep_file import SweepFile, WorkloadEntry
from dse.tracking.rows import MEASURED, RowFormat, parameter_column
from dse.tracking.store import VERSION_OF
from dse.tracking.versions import versions
from dse.workloads import Workload, load_workload, names_python

BUILT_IN_STUDY = "study"
ANALYTICAL = Fidelity("analytical", batch=65_536, mappings=64, designs=128)
NET = Fidelity("cpn", batch=4096, mappings=8, designs=16, is_slow=True)
MAX_BASELINE_MAPPINGS = 10_000  # of one workload; each is compiled


@dataclass(frozen=True)
class Study:
    """A sweep with its workloads, GPUs, goal and measurements loaded."""

    path: Path
    file: SweepFile
    choices: dict[str, Choices]  # by workload
    gpus: dict[str, Gpu]  # the real ones, under the sweep's conditions
    bases: dict[str, Gpu]  # those with the sweep's expressions, of which every design is a variant
    hardware: dict[str, np.ndarray]  # the levels of each swept field
    goal: Goal
    points: list[Point]  # measured
    notes: list[str]
    gpu_copies: GpuCopies  # what the files of its designs extend
    sampler: BaseSampler | None = None  # in place of the file's

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def varied(self) -> list[str]:
        """The fields in which designs differ."""
        return ["gpu", *self.hardware] if len(self.gpus) > 1 else list(self.hardware)

    @property
    def has_own_sampler(self) -> bool:
        """Whether the sampler is another than the built-in ones."""
        return self.sampler is not None or not isinstance(self.file.search.sampler, str)

    @property
    def storage(self) -> str | Path | None:
        """The URL or the SQLite file of the Optuna storage that the sweep file names."""
        storage = self.file.search.storage
        return self.path.parent / Path(storage).expanduser() if storage and "://" not in storage else storage

    @property
    def plan(self) -> Plan:
        """How to search. A sampler that the file names is made anew each time."""
        search, model = self.file.search, self.file.model
        screen = NET if model == "cpn" else ANALYTICAL
        confirm = NET if model == "auto" else None
        sampler = self.sampler or ("grid" if self._only_autotunes else search.sampler)
        if isinstance(sampler, dict):
            with within("search.sampler"):
                sampler = make(sampler, search.seed)
        return Plan(sampler, search.trials, search.seed, screen, confirm, search.confirm)

    @property
    def _only_autotunes(self) -> bool:
        """Whether only autotuners' configurations vary, and the file leaves the search open."""
        is_open = not {"sampler", "trials"} & self.file.search.model_fields_set
        return is_open and not self.hardware and all(each.workload.autotuned() for each in self.choices.values())

    @property
    def models(self) -> list[str]:
        """The timing model that screens designs, and then any other that confirms the best."""
        return [ANALYTICAL.name, NET.name] if self.file.model == "auto" else [self.file.model]

    @property
    def settable(self) -> dict[str, Field]:
        """The fields that any of the GPUs has."""
        return {name: field for gpu in self.gpus.values() for name, field in gpu.settable.items()}

    @cached_property
    def row_format(self) -> RowFormat:
        """The columns of the stored rows."""
        parameters, hardware = format_needs(self.points)
        constrained = sorted(self.goal.names & self.settable.keys())
        gpus = [*self.gpus.values(), *(point.case.gpu for point in self.points)]
        searched = [choices.values for choices in self.choices.values()]
        rows = RowFormat([*searched, *parameters], [*self.file.hardware, *constrained, *hardware], gpus)
        for name in [*({SPEEDUP} & self.goal.names), *self.goal.expressions]:
            if name in rows.schema.names:
                raise InputError(f"{name} is also the name of a workload's parameter; rename that")
            rows.schema = rows.schema.append(pa.field(name, pa.float64()))
        return rows

    @property
    def fields(self) -> dict[str, np.ndarray]:
        return {"gpu": np.array(list(self.gpus), object), **self.hardware}

    @property
    def mappings(self) -> dict[str, Mappings]:
        return {name: Mappings(choices.levels, choices.arrays) for name, choices in self.choices.items()}

    def portable(self) -> "Study":
        """Return a copy for another machine. It has worked nothing out yet, so that it records that one's versions."""
        targets = sorted({gpu.compute_capability for gpu in self.gpus.values()})
        choices = {name: each.portable(targets) for name, each in self.choices.items()}
        points = [replace(point, workload=point.workload.portable([point.job(0).request])) for point in self.points]
        return replace(self, choices=choices, points=points)

    def exploration(self) -> Exploration:
        """Return the search of this study. Raise InputError if its space cannot be searched."""
        with within(self.path):
            return Exploration(self.fields, self.mappings, self.goal, self.plan)

    def variables(self, candidates: pd.DataFrame) -> pd.DataFrame:
        """Return each candidate's varied fields, and each workload's parameters as `WORKLOAD.NAME`."""
        parameters = {
            f"{workload}.{name}": values
            for workload, choices in self.choices.items()
            for name, values in choices.varying(candidates[mapping_column(workload)].to_numpy(np.int64)).items()
        }
        return candidates[self.varied].assign(**parameters)

    def real_designs(self) -> list[pd.DataFrame]:
        """Return `real_gpus` to compare with, or empty tables if no hardware is changed and the search covers them."""
        return [table if self.hardware or self.bases != self.gpus else table.iloc[:0] for table in self.real_gpus()]

    def real_gpus(self) -> list[pd.DataFrame]:
        """Return a table of the GPUs with their power capped to the constraints, and one of them as they are sold."""
        table = pd.DataFrame([{"gpu": name, **gpu.fields(), **gpu.conditions} for name, gpu in self.gpus.items()])
        fields = list(dict.fromkeys(["gpu", *self.hardware, "power_limit_w"]))
        sold = table[fields]
        caps = [_power_cap(self.gpus[name], self.goal) for name in sold["gpu"]]
        return [sold.assign(power_limit_w=np.array(caps, float)), sold]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """A digest of each thing that the results depend on. Comments and layout are not among them."""
        workloads = {point.name: point.workload for point in self.points}
        workloads |= {name: choices.workload for name, choices in self.choices.items()}
        return {
            "the sweep file": digest(self.file.model_dump_json(exclude={"description": True, "search": {"storage"}})),
            **({} if self.sampler is None else {"the sampler": sampler_digest(self.sampler)}),
            **{f"workload {name}": workload.digest for name, workload in workloads.items()},
            **{f"GPU {name}": gpu.digest for name, gpu in self.gpus.items()},
            "the measurements": digest(*(repr(point.case) for point in self.points)),
            **{VERSION_OF + name: number for name, number in versions().items()},
        }


def _power_cap(gpu: Gpu, goal: Goal) -> float:
    """Return the highest power limit, up to the GPU's own and to a tenth of a watt, that the constraints allow."""
    lowest = gpu.settable["power_limit_w"].low
    watts = np.append(np.arange(10 * lowest, 10 * gpu.power_limit_w) / 10, gpu.power_limit_w)
    known = {
        **gpu.fields(),
        "gpu": gpu.name,
        "area_mm2": area_mm2(Designs(gpu)),
        "power_w": watts,
        "power_limit_w": watts,
    }
    allowed = np.ones(len(watts), bool)
    for condition in goal.conditions:
        if condition.names <= known.keys() and condition.names & {"power_w", "power_limit_w"}:
            allowed &= condition.violation(pd.DataFrame({name: known[name] for name in condition.names})) == 0
    return float(watts[allowed].max()) if allowed.any() else gpu.power_limit_w


def load_study(sweep: str | Path | None) -> Study:
    """Load a sweep file or a built-in sweep, and check all that it names. None gives the built-in study."""
    path = _find(str(sweep or BUILT_IN_STUDY))
    file = validated(SweepFile, read_yaml(path), path)
    with within(path):
        with within("gpu"):
            sold = _gpus(file.gpu, path.parent)
        with within("hardware"):
            conditions, expressions, hardware = design_space(file.hardware, list(sold.values()))
            gpus = {name: gpu.with_fields(conditions) for name, gpu in sold.items()}
            bases = {name: gpu.with_fields(expressions) for name, gpu in gpus.items()}
        choices, weights, programs, notes = _choices(file, path.parent, next(iter(gpus.values())))
        directions = _objectives(file, gpus)
        with within("constraints"):
            parameters = frozenset(parameter_column(name) for each in choices.values() for name in each.values)
            goal = Goal(list(directions), _constraints(file, choices, gpus), weights, parameters, directions, programs)
        if any(has_buildable_designs(base, hardware) for base in bases.values()):
            goal = replace(goal, must_be_buildable=True)
        else:
            notes.append("every design is past what its technology can do, so those on the front could not be built")
        _check_baseline(goal, choices)
        points, unmatched = _points(file, sold, path.parent)
        copies = copies_of(file.gpu, path.parent, conditions | expressions)
        study = Study(path, file, choices, gpus, bases, hardware, goal, points, notes + unmatched, copies)
        with within("constraints"):
            _check_constraints(study)
    return study


def _find(name: str) -> Path:
    built_in = {path.stem: path for path in (configs_dir() / "sweeps").glob("*.yaml")}
    path = Path(name).expanduser()
    if path.suffix or path.is_file():
        return path
    if (name := name.strip().lower()) not in built_in:
        raise InputError(f"{unknown_name('sweep', name, built_in)} (a sweep may also be a YAML file)")
    return built_in[name]


def _gpus(names: Sequence[str], base: Path) -> dict[str, Gpu]:
    gpus: dict[str, Gpu] = {}
    for gpu in (load_gpu(name, base) for name in names):
        if gpus.setdefault(gpu.name, gpu) != gpu:
            raise InputError(f"two different GPUs are named {gpu.name!r}")
    return gpus


def _choices(
    file: SweepFile, base: Path, gpu: Gpu
) -> tuple[dict[str, Choices], dict[str, float], dict[tuple[str, ...], float], list[str]]:
    """Return each workload's mappings, each one's weight, the weight of each entry by its workloads, and notes."""
    choices: dict[str, Choices] = {}
    weights, programs, notes = {}, {}, []
    for index, entry in _entries(file, base):
        with within(f"workloads[{index}]"):
            workload = load_workload(entry.workload, base, gpu)
            notes += workload.notes()
            earlier = len(choices)
            for suffix, launches, part in _parts(workload, entry.parameters):
                if (name := (entry.name or workload.name) + suffix) in choices:
                    raise InputError(f"{name!r} is listed twice; give one of them a `name`")
                choices[name], weights[name] = part, entry.weight * launches
            programs[tuple(choices)[earlier:]] = entry.weight
    return choices, weights, programs, notes


def _entries(file: SweepFile, base: Path) -> Iterator[tuple[int, WorkloadEntry]]:
    """Yield each entry of `workloads` with its index. One whose path has a `*` stands for all that match."""
    for index, entry in enumerate(file.workloads):
        path = Path(entry.workload).expanduser()
        if "*" not in entry.workload or (base / path).exists():
            yield index, entry
            continue
        matches = sorted(glob(str(path), root_dir=base))  # noqa: PTH207, since pathlib's takes no absolute pattern
        if not matches:
            raise InputError(f"workloads[{index}]: nothing matches {entry.workload!r}")
        for each in matches:
            if names_python(each):
                raise InputError(f"workloads[{index}]: a pattern cannot have a Python file executed, such as {each}")
            yield index, entry.model_copy(update={"workload": str(base / each)})


def _parts(workload: Workload, narrowed: dict[str, list[Any]]) -> list[tuple[str, int, Choices]]:
    """Return a name's suffix, the launches and the mappings of each part of a workload that gets rows of its own."""
    names = [str(each) for each in narrowed["kernel"]] if "kernel" in narrowed else None
    kernels = workload.separate_kernels(names)
    if not kernels:
        return [("", 1, choices_of(workload, narrowed))]
    others = {name: values for name, values in narrowed.items() if name != "kernel"}
    return [
        ("/" + re.sub(r"[^\w.-]+", "_", kernel.short_name), launches, choices_of(kernel, others))
        for kernel, launches in kernels
    ]


def _points(file: SweepFile, gpus: dict[str, Gpu], base: Path) -> tuple[list[Point], list[str]]:
    """Return the measured points, and notes on what in their tables matched nothing."""
    points, notes = [], []
    for index, entry in enumerate(file.measurements):
        with within(f"measurements[{index}]"):
            given = load_gpu(entry.gpu, base) if entry.gpu else None
            workload = load_workload(entry.workload, base, given or next(iter(gpus.values())))
            table = read_measurements(base / Path(entry.file).expanduser())
            names_its_own = "gpu" in map(str.lower, table.columns)
            only_gpu = next(iter(gpus.values())) if len(gpus) == 1 and not names_its_own else None
            cases = match(table, workload, given or only_gpu, entry.sample, entry.seed, hardware=entry.hardware)
        points += points_of(workload, cases)
        notes += [note.removeprefix(f"{base}/") for note in cases.notes]
    return points, notes


def _objectives(file: SweepFile, gpus: dict[str, Gpu]) -> dict[str, int]:
    """Return the direction of each objective, by the name of its column."""
    numbers = ({name for name, field in gpu.settable.items() if not field.words} for gpu in gpus.values())
    fields = set.intersection(*numbers)
    directions: dict[str, int] = {}
    for index, entry in enumerate(file.objectives):
        with within(f"objectives[{index}]"):
            name = objective_name(entry.maximise or entry.minimise or "", fields)
            direction = MAXIMISE if entry.maximise else MINIMISE
            if directions.setdefault(name, direction) != direction:
                raise InputError(f"{name!r} cannot be both minimised and maximised")
    return directions


def _check_baseline(goal: Goal, choices: dict[str, Choices]) -> None:
    for name, each in choices.items():
        if SPEEDUP in goal.names and len(each.levels) > MAX_BASELINE_MAPPINGS:
            raise InputError(
                f"speedup needs the real GPU's time with every mapping, and {name} has {len(each.levels):,}; "
                f"narrow its `parameters` to at most {MAX_BASELINE_MAPPINGS:,}"
            )


def _constraints(file: SweepFile, choices: dict[str, Choices], gpus: dict[str, Gpu]) -> list[Constraint]:
    parameters = [each.values for each in choices.values()]
    names = RowFormat(parameters, [name for gpu in gpus.values() for name in gpu.settable], gpus.values()).schema.names
    texts = [each for values in parameters for listed in values.values() for each in listed if isinstance(each, str)]
    texts += [word for gpu in gpus.values() for field in gpu.settable.values() for word in field.words]
    return [Constraint(text, [*names, SPEEDUP], [*gpus, *choices, *texts]) for text in file.constraints]


def _check_constraints(study: Study) -> None:
    """Try each constraint on a row of ones, so that a slip shows now and not after the first compilations."""
    schema = study.row_format.schema
    unusable = {*MEASURED, "measured_status", "violation", "stage", "trial", "mapping", "model", "status"}
    searched = {parameter_column(name) for choices in study.choices.values() for name in choices.values}
    unusable |= set(map(parameter_column, study.row_format.parameters)) - searched
    row = {field.name: "" if field.type == "large_string" else 1.0 for field in schema if field.name not in unusable}
    known = [name for name in {*row, *study.settable, SPEEDUP} if name.isidentifier()]
    for constraint in study.goal.constraints:
        if unknown := constraint.names - row.keys():
            raise InputError(f"{constraint.text!r}: {unknown_name('name', min(unknown), known)}")
        constraint.check(pd.DataFrame([row]))
