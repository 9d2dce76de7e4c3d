"""This machine's CPU, as Linux reports it."""

import os
import re
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")
_AMX_FMAS = {"bf16": 512, "fp16": 512, "int8": 1024}  # a cycle and core
_VECTOR_BITS = {"avx512f": 512, "avx": 256}  # by flag; anything else that runs Linux has 128


def host_cpu() -> tuple[str, dict[str, float]]:
    """Return the model's name, and fields of a Cpu. Only the cores that this process may use count."""
    info = dict(re.findall(r"^([^\t:\n]+)\t*: (.*)", Path("/proc/cpuinfo").read_text(errors="replace"), re.M)[::-1])
    folders = [_CPUS / f"cpu{number}" for number in sorted(os.sched_getaffinity(0))]
    cores = len({_read(folder / "topology" / "thread_siblings_list") or folder.name for folder in folders})
    flags = info.get("flags", "").split()
    top_khz = _read(folders[0] / "cpufreq" / "cpuinfo_max_freq")
    fields: dict[str, float] = {
        "cores": cores,
        "threads_per_core": round(len(folders) / cores),
        "vector_bits": next((bits for flag, bits in _VECTOR_BITS.items() if flag in flags), 128),
    }
    if top_khz:
        fields["core_mhz"] = float(top_khz) / 1e3
    fields |= {f"matrix_{name}_fmas": fmas for name, fmas in _AMX_FMAS.items() if f"amx_{name}" in flags}
    return info.get("model name", os.uname().machine), fields | _caches(folders)


def _caches(folders: list[Path]) -> dict[str, float]:
    kib: dict[str, dict[str, float]] = {}  # by level, and by the cores that share one
    for cache in (each for folder in folders for each in folder.glob("cache/index*")):
        if _read(cache / "type") != "Instruction" and (size := _read(cache / "size")):
            kib.setdefault(_read(cache / "level"), {})[_read(cache / "shared_cpu_list")] = float(size.rstrip("K"))
    own = {f"l{level}_kib": min(kib[level].values()) for level in "12" if level in kib}
    return own | ({"l3_mib": sum(kib["3"].values()) / 1024} if "3" in kib else {})


def _read(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""
