"""The engines and the models, on one core."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import yaml

from dse.hardware import Designs, load_gpu
from dse.kernels import Profile, build_launch, library_names
from dse.kernels.sass import profile_launch
from dse.models import evaluate
from dse.models.sm import Sm
from dse.models.streams import shortened
from dse.petri import Simulator
from dse.workloads import load_code, load_workload, profile_workload
from pipelines import job_shop
from pipelines.benchmark.timing import Figures, seconds
from pipelines.invented import invented_designs
from pipelines.random_kernels import SOURCE, array, numbers

GPU = load_gpu("a100-pcie")
ROWS = 2_000_000
HASH_INSERT = """
extern "C" __global__ void insert(unsigned *table, unsigned slots) {
    const unsigned key = blockIdx.x * blockDim.x + threadIdx.x + 1;
    unsigned slot = key * 2654435761u % slots;
    while (atomicCAS(table + slot, 0, key)) slot = (slot + 1) % slots;
}
"""
MILLION_BLOCKS = {  # kernel, block and arguments
    "a hash table": (
        "insert",
        256,
        [
            {"name": "table", "type": "uint32", "size": 2**29, "fill": "zeros"},
            {"name": "slots", "type": "uint32", "value": 2**29},
        ],
    ),
    "in place": (
        "in_place",
        256,
        [array("x", 256 * 10**6), array("y", 256 * 10**6), *numbers(n=256 * 10**6, step=1, passes=1)],
    ),
    "ragged rows with a heavy stretch": (
        "ragged",
        64,
        [
            array("out", ROWS),
            array("in", 1000 * ROWS, "random"),
            array("lengths", ROWS, "1000 if 777000 <= index < 779000 else 20", "int32"),
            *numbers(rows=ROWS, pitch=1000, lanes=32),
        ],
    ),
    "random gathers": (
        "gather",
        64,
        [
            array("dense", 32 * ROWS),
            array("table", 10 * ROWS),
            array("places", 32 * ROWS, f"floor(random ** 3 * {10 * ROWS})", "int32"),
            *numbers(n=32 * ROWS, width=1, scatters=0),
        ],
    ),
}


def library() -> dict[str, Profile]:
    return {name: profile_workload(load_workload(name), {}, GPU.compute_capability) for name in library_names()}


def spread(values: dict[str, float], unit: str) -> str:
    low, high = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    middle = statistics.median(values.values())
    return f"{middle:.3g} {unit} ({low} {values[low]:.3g} to {high} {values[high]:.3g})"


def engine() -> Figures:
    simulator, problem = Simulator(job_shop.net(logged=False)), job_shop.simpn_problem()
    ours = 2e6 / seconds(lambda: simulator.run(job_shop.MARKING, max_firings=2_000_000))
    theirs = 1e4 / seconds(lambda: [problem.step() for _ in range(10_000)])
    yield "Firings a second, dse.petri", f"{ours:,.0f}"
    yield "Firings a second, SimPN", f"{theirs:,.0f}"
    yield "Ratio", f"{ours / theirs:.0f}"


def net() -> Figures:
    rates, times = {}, {}
    for name, profile in library().items():
        sm, streams = Sm(profile, Designs(GPU)), shortened(profile, 0, 4096)[-1]
        blocks = max(500_000 // streams.instructions, sm.resident)
        rates[name] = blocks * streams.instructions / seconds(partial(sm.simulate, streams, blocks)) / 1e6
        times[name] = 1e3 * seconds(partial(evaluate, profile, Designs(GPU), "cpn"))
    yield "Warp instructions that the GPU net simulates, none extrapolated", spread(rates, "million a second")
    yield "Petri net prediction, profile cached", spread(times, "ms")


def analytical() -> Figures:
    every = invented_designs(GPU, 16_384, seed=0)
    every = Designs(GPU, every.overrides)  # with the card's power limit, so that many designs throttle
    few = Designs(GPU, {name: every.overrides[name] for name in ("sm_count", "l2_mib", "core_mhz")})
    for designs in (few, every):
        rates = {
            name: len(designs) / seconds(partial(evaluate, profile, designs, "analytical")) / 1e6
            for name, profile in library().items()
        }
        yield f"Analytical predictions, {len(designs.overrides)} fields varied", spread(rates, "million a second")


def profiling() -> Figures:
    launches = {name: build_launch(load_code(name), {}, GPU.compute_capability) for name in library_names()}
    times = {name: 1e3 * seconds(partial(profile_launch, launch), repeats=3) for name, launch in launches.items()}
    yield "Profiling a compiled kernel", spread(times, "ms")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.cu").write_text(SOURCE + HASH_INSERT)
        for name, (kernel, block, arguments) in MILLION_BLOCKS.items():
            workload = {"source": "kernels.cu", "kernel": kernel, "block": block, "grid": 10**6, "arguments": arguments}
            Path(folder, "workload.yaml").write_text(yaml.safe_dump(workload))
            launch = build_launch(load_code(Path(folder, "workload.yaml")), {}, GPU.compute_capability)
            yield f"Profiling a million blocks, {name}", f"{seconds(partial(profile_launch, launch), repeats=1):.2f} s"


SECTIONS = (engine, net, analytical, profiling)
