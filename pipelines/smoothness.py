"""Measures how far the Petri net's time moves when one latency, bandwidth or clock changes by 1%.

    python -m pipelines.smoothness [WORKLOAD ...]

The library's kernels are always measured, and so are the workloads that are named. The time should move by about 1% at
most. Whatever exceeds that is noise of the simulation, which a search would take for a gain. A last line is of
other configurations, drawn from those that were measured on the H100.
"""

import argparse

import numpy as np
import pandas as pd

from dse.errors import CompileError
from dse.files import configs_dir
from dse.hardware import Designs, Gpu, load_gpu
from dse.kernels import library_names, load_workload, profile_workload
from dse.kernels.profile import Profile
from dse.models import evaluate

GPUS = ("v100-pcie", "rtx-2080-ti", "a100-pcie", "rtx-3090", "h100-sxm")
STEP, LIMIT = 0.01, 0.02
FIELDS = (
    *("core_mhz", "mem_mhz", "dram_efficiency", "dram_latency_ns", "block_launch_cycles", "dispatch_cycles"),
    *(f"{unit}_latency_cycles" for unit in ("alu", "fp64", "sfu", "tensor", "special", "shared", "l1", "l2")),
    *(f"{unit}_bytes_per_cycle" for unit in ("l1", "store", "sm_l2", "l2")),
)
CONFIGURATIONS_OF_A_KERNEL, MAIN_FIELDS = 11, ("core_mhz", "mem_mhz", "dram_latency_ns", "l2_latency_cycles")


def moves(profile: Profile, gpu: Gpu, fields: tuple[str, ...] = FIELDS) -> pd.Series:
    """Return the relative change of the time for a step down and a step up in each field."""
    index = pd.MultiIndex.from_product([fields, (-STEP, STEP)], names=["field", "step"])
    columns = {name: np.full(len(index) + 1, float(getattr(gpu, name))) for name in fields}  # the last row is the GPU
    for row, (name, step) in enumerate(index):
        columns[name][row] *= 1 + step
    times = evaluate(profile, Designs(gpu, columns), "cpn")["time_ms"]
    return pd.Series(times[:-1] / times[-1] - 1, index)


def moves_of_other_configurations() -> pd.Series:
    """Return the sizes of the changes, for a seeded sample of each library kernel's measured configurations."""
    gpu, found = load_gpu("h100-sxm"), []
    for name in library_names():
        table = pd.read_csv(configs_dir() / "measurements" / gpu.name / f"{name}.csv").query("status == 'ok'")
        parameters = table.iloc[:, : table.columns.get_loc("status")]
        for row in parameters.sample(CONFIGURATIONS_OF_A_KERNEL, random_state=0).to_dict("records"):
            found.append(moves(profile_workload(load_workload(name), row, gpu.compute_capability), gpu, MAIN_FIELDS))
    return pd.concat(found).abs()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help="further workloads, each in its default configuration")
    found = {}
    for name in [*library_names(), *parser.parse_args().workloads]:
        workload = load_workload(name)
        for gpu in map(load_gpu, GPUS):
            try:
                profile = profile_workload(workload, {}, gpu.compute_capability)
            except CompileError:  # it needs a later instruction set
                continue
            found[name, gpu.name] = moves(profile, gpu).abs()
    changes = pd.concat(found, names=["kernel", "gpu"])
    largest = 100 * changes.groupby(["kernel", "gpu"]).max().unstack()
    print(f"The largest change of time, in %\n{largest.round(2).to_string()}")
    print(f"\nThe largest of all\n{(100 * changes.nlargest(5)).round(2).to_string()}")
    print(f"\n{(changes > LIMIT).sum()} of {len(changes)} changes exceed {LIMIT:.0%}")
    others = moves_of_other_configurations()
    print(
        f"In other configurations {(others > LIMIT).sum()} of {len(others)} do, and the largest is {others.max():.1%}"
    )


if __name__ == "__main__":
    main()
