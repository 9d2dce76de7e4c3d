"""Finding any device by name or file: a CPU, an accelerator, an NVIDIA GPU or this machine's own CPU."""

import platform
import re
from pathlib import Path

from dse.cache import cached, digest
from dse.errors import InputError, unknown_name
from dse.files import configs_dir, field_name, validated
from dse.hardware.catalogue import as_spelt, catalogue_dir, catalogue_names, find_gpu, load_gpu, read_layers
from dse.hardware.devices import Accelerator, Cpu, Device
from dse.hardware.host import host_cpu

LOCAL_NAMES = ("local", "cpu")
_KINDS: dict[str, type[Cpu | Accelerator]] = {"cpu": Cpu, "accelerator": Accelerator}
_BRANDS = re.compile(r"\((r|tm)\)|[®™]|\b(amd|intel|nvidia|geforce|processor|cpu|\d+-core)\b|@.*")


def device_names() -> list[str]:
    """Return the names of the catalogue's CPUs and accelerators. NVIDIA's GPUs have a catalogue of their own."""
    return sorted(path.stem for path in (configs_dir() / "devices").glob("*.yaml"))


def load_device(name_or_path: str | Path, base: str | Path | None = None) -> Device:
    """Return the device with this name, or that of a YAML file whose path is relative to the folder `base`."""
    if as_spelt(str(name_or_path)) in LOCAL_NAMES:
        return _local_cpu(as_spelt(str(name_or_path)))
    path = _find(str(name_or_path), Path(base or ""))
    entries = {} if path.parent == catalogue_dir() else read_layers(path, _find)
    if "kind" not in entries:
        return load_gpu(path)
    if (kind := field_name(entries["kind"])) not in _KINDS:
        raise InputError(f"{path}: kind: {unknown_name('kind', kind, _KINDS)}")
    return validated(_KINDS[kind], {"name": path.stem} | entries | {"kind": kind}, path)


def catalogued(name: str) -> str | None:
    """Return the catalogue's name for one such as `i7-6700K`, `Intel Xeon Gold 5120` or `k40c`, or else None."""
    words = re.findall(r"[a-z0-9]+", _BRANDS.sub(" ", name.lower()))
    names = [*device_names(), *catalogue_names()]
    tails = {known: ["".join(known.split("-")[start:]) for start in range(known.count("-") + 1)] for known in names}
    whole = [known for known in names if "".join(words) == tails[known][0]]
    matches = whole or [known for known in names if "".join(words) in tails[known] and re.search(r"\d", name)]
    return matches[0] if len(matches) == 1 else None


def _find(name: str, base: Path) -> Path:
    if as_spelt(name) in LOCAL_NAMES:
        raise InputError(f"{name} has no file to extend; `dse devices local --calibrate mine.yaml` writes one")
    is_file = name.lower().endswith((".yaml", ".yml")) or "/" in name
    known = None if is_file else catalogued(name) or as_spelt(name)
    if known in device_names():
        return configs_dir() / "devices" / f"{known}.yaml"
    try:
        return find_gpu(known if known and known in catalogue_names() else name, base)
    except InputError:
        names = [*device_names(), *catalogue_names(), LOCAL_NAMES[0]]
        relatives = [each for each in names if each.startswith(f"{as_spelt(name)}-")]
        if relatives:
            raise InputError(f"unknown device {name!r}: did you mean {' or '.join(relatives)}?") from None
        raise InputError(f"{unknown_name('device', name, names)} (a device may also be a YAML file)") from None


def _clock() -> bytes:
    from dse.hardware.host_clock import measured_mhz  # Numba is slow to import

    return str(measured_mhz()).encode()


def _local_cpu(name: str) -> Cpu:
    """Return this machine's CPU: what Linux reports, over the catalogue's entry or else over typical figures."""
    model, reported = host_cpu()
    known = catalogued(model)
    start = load_device(known if known in device_names() else "generic-cpu")
    assert isinstance(start, Cpu)
    # A virtual machine or a job has its share of the chip's power, but may draw all of its bandwidth.
    share = reported["cores"] / start.cores
    scaled = {"power_limit_w": start.power_limit_w * share, "dram_gb_per_s": start.dram_gb_per_s * max(share, 1)}
    if known:
        reported.pop("core_mhz", None)  # of one core, not of all under load
    sources = start.sources | dict.fromkeys(scaled, f"estimate: that of {start.name}, by the number of cores")
    sources |= dict.fromkeys(reported, "reported by Linux")
    if not known and "core_mhz" not in reported:
        reported["core_mhz"] = float(cached("clocks", digest(model, platform.node()), _clock))
        sources["core_mhz"] = "measured once"
    return validated(
        Cpu, vars(start) | scaled | reported | {"name": name, "description": model, "sources": sources}, name
    )
