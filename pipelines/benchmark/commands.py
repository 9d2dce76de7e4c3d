"""Every command as a whole process, and its Python function."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import dse
from dse.cache import cache_root
from pipelines.benchmark.inputs import write_inputs
from pipelines.benchmark.timing import DSE, Figures, seconds, usage

ENGINES = ("nets", "mlflow", "stand-ins")  # what the cache holds whatever the input
TWO_CALLS = """
import json, sys, time, dse
times = []
for out in ("first", "second"):
    started = time.perf_counter()
    {}
    times.append(time.perf_counter() - started)
json.dump(times, open("times.json", "w"))
"""


class Case(NamedTuple):
    """`{n}` stands for ten times the scale, and `{out}` for a new name."""

    size: str
    arguments: str
    call: str


CASES = {
    "predict": Case("taps and rows", "predict erode.yaml --gpu a40", "dse.predict('erode.yaml', 'a40')"),
    "predict_export": Case("10 kernels", "predict export.csv --gpu a40", "dse.predict('export.csv', 'a40')"),
    "predict_product": Case("3,000 rows", "predict product.yaml --gpu a40", "dse.predict('product.yaml', 'a40')"),
    "predict_llm": Case("3 prompts", "predict decoder.yaml --gpu a40", "dse.predict('decoder.yaml', 'a40')"),
    "predict_torch": Case(
        "3 layers", "predict network.py:pyramid --gpu a40", "dse.predict('network.py:pyramid', 'a40')"
    ),
    "capture": Case(
        "100 rows", "capture --gpu a40 --out {out} -- program.cu", "dse.capture('program.cu', 'a40', out=out)"
    ),
    "explain": Case("taps and rows", "explain erode.yaml --gpu a40", "dse.explain('erode.yaml', 'a40')"),
    "validate": Case(
        "40 rows",
        "validate usual.yaml --gpu a40 --measurements times.csv --out {out}",
        "dse.validate('usual.yaml', 'a40', 'times.csv', out=out)",
    ),
    "calibrate": Case(
        "40 rows",
        "calibrate times.csv --workload usual.yaml --gpu a40 --out {out}.yaml",
        "dse.calibrate('times.csv', 'a40', out + '.yaml', workload='usual.yaml')",
    ),
    "sweep": Case("2,000 trials", "sweep sweep.yaml --out {out}", "dse.sweep('sweep.yaml', out=out)"),
    "select": Case(
        "taps and rows",
        "select erode-cl.yaml --devices epyc-7763,a40,instinct-mi210",
        "dse.select('erode-cl.yaml', ['epyc-7763', 'a40', 'instinct-mi210'])",
    ),
    "place": Case("100 tasks", "place tasks.yaml", "dse.place('tasks.yaml')"),
    "schedule": Case(
        "10 candidates",
        "schedule usual.yaml --gpu a40 --trials {n} --out {out}",
        "dse.schedule('usual.yaml', 'a40', trials={n}, out=out)",
    ),
    "generate": Case("10 skeletons", "generate chain.skel --out {out}", "dse.generate('chain.skel', out=out)"),
    "measure": Case(
        "taps and rows",
        "measure erode-cl.yaml --device opencl:0 --sample 1 --seconds 0.1 --out {out}.csv",
        "dse.measure('erode-cl.yaml', out + '.csv', device='opencl:0', sample=1, seconds=0.1)",
    ),
    "gpus": Case("", "gpus", "dse.gpus()"),
    "devices": Case("", "devices", "dse.devices()"),
    "net": Case("", "net --out {out}.svg", "dse.net(out + '.svg')"),
    "data": Case("", "data --list", "dse.data(list_only=True)"),
}


def commands() -> Figures:
    """DSE_BENCHMARK may name some of the cases."""
    for arguments in (["--help"], ["predict", "matmul", "--gpu", "a100-pcie"]):
        run = partial(subprocess.run, [DSE, *arguments], check=True, capture_output=True)
        yield f"`dse {' '.join(arguments)}`", f"{seconds(run, clock=time.perf_counter):.2f} s"
    yield "Command | Input", "Cold, s | Warm, s | Python cold, s | Python warm, s | Peak GB"
    for name in os.environ.get("DSE_BENCHMARK", "").split() or CASES:
        case = CASES[name]
        for scale in (1, 10) if case.size else (1,):
            yield f"`{name}` | {case.size if scale == 1 else 'ten times that'}", _timed(case, scale)


def _timed(case: Case, scale: int) -> str:
    with new_user(scale):
        runs = [usage(*case.arguments.format(n=10 * scale, out=out).split()) for out in ("first", "second")]
    with new_user(scale):
        usage("-c", TWO_CALLS.format(case.call.format(n=10 * scale)), program=sys.executable)
        times = [run.seconds for run in runs] + json.loads(Path("times.json").read_text())
    peak = max(max(run.driver_gb, run.total_gb) for run in runs)
    return " | ".join(f"{figure:.2f}" if figure < 10 else f"{figure:.0f}" for figure in [*times, peak])


@contextmanager
def new_user(scale: int) -> Iterator[None]:
    """Works in a folder of inputs, with a cache that holds nothing of them."""
    engines = [cache_root() / name for name in ENGINES if (cache_root() / name).is_dir()]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), patch.dict(os.environ, DSE_CACHE="cache"):
        for folder in engines:
            Path("cache").mkdir(exist_ok=True)
            Path("cache", folder.name).symlink_to(folder)
        write_inputs(Path(), scale)
        yield


def browsing() -> Figures:
    for scale in (1, 10):
        with new_user(scale):
            usage("sweep", "sweep.yaml", "--out", "run")
            started = time.perf_counter()
            with subprocess.Popen([DSE, "ui", "run"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ui:
                assert ui.stdout and ui.stdout.readline()
                waited = time.perf_counter() - started
                ui.terminate()
            rows, loading = len(dse.load("run")), seconds(partial(dse.load, "run"), clock=time.perf_counter)
            yield f"`dse ui` to its link, and `dse.load`, on {rows:,} rows", f"{waited:.1f} s, {loading:.2f} s"


def jobs() -> Figures:
    """Needs a cluster, whose dashboard RAY_API_SERVER_ADDRESS names."""
    for scale in (1, 10) if "RAY_API_SERVER_ADDRESS" in os.environ else ():
        with new_user(scale):
            started = time.perf_counter()
            job = subprocess.run(
                [DSE, "submit", "sweep.yaml"], check=True, capture_output=True, text=True
            ).stdout.strip()
            times = {"submit": time.perf_counter() - started}
            usage("pull", job, "--wait", "--out", "waited")
            times |= {name: usage(name, job).seconds for name in ("status", "logs", "stop", "pull")}
            yield (
                f"A job of {2000 * scale:,} trials",
                ", ".join(f"`{name}` {each:.1f} s" for name, each in times.items()),
            )


def _as_on_a_new_machine(scratch: str) -> dict[str, str]:
    return os.environ | {"DSE_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/numba"}


def first_use() -> Figures:
    """Time a new machine's first commands. In each, Numba compiles one more part."""
    parts = {
        "the interpreter": "predict triad --gpu h100-sxm --model analytical",
        "the net": "predict triad --gpu h100-sxm",
        "the tensor instructions": "predict tensor/gemm --gpu h100-sxm",
    }
    with tempfile.TemporaryDirectory() as scratch:
        for part, command in parts.items():
            used = usage(*command.split(), environment=_as_on_a_new_machine(scratch))
            yield f"`dse {command}`, which compiles {part}", f"{used.seconds:.0f} s"


def study() -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        environment = _as_on_a_new_machine(scratch)
        for caches in ("cold", "warm"):
            used = usage("sweep", "--out", f"{scratch}/{caches}", environment=environment)
            yield f"Built-in study, {caches} caches", f"{used.seconds:.0f} s, {used.total_gb:.1f} GB"


def triton() -> Figures:
    """Ranks the 20 configurations of a product of 4096 cubed. Only `predict` waits for all processes that it starts."""
    for command in ("predict triton/matmul --gpu h100-sxm", "sweep tune.yaml --out {out}"):
        with new_user(1):
            Path("tune.yaml").write_text("{workloads: triton/matmul, gpu: h100-sxm}")
            for caches in ("cold", "warm"):
                before = cpu_seconds_of_children()
                wall = usage(*command.format(out=caches).split()).seconds
                cpu = f", {cpu_seconds_of_children() - before:.1f} s of CPU" if command.startswith("predict") else ""
                yield f"`dse {command.split()[0]}` on 20 Triton configurations, {caches}", f"{wall:.1f} s{cpu}"


def cpu_seconds_of_children() -> float:
    return os.times().children_user + os.times().children_system


SECTIONS = (commands, browsing, jobs, first_use, study, triton)
