"""The kernels of a profiler's export as a workload."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from dse.cache import digest
from dse.errors import InputError
from dse.files import LISTED, Fields, validated
from dse.hardware import Gpu, load_gpu
from dse.kernels import Profile
from dse.kernels.exports.devices import Card, as_profiled, identify
from dse.kernels.exports.evidence import Evidence
from dse.kernels.exports.inference import infer_features
from dse.kernels.exports.metrics import ncu_command
from dse.kernels.exports.reading import Record, read_export
from dse.kernels.synthesis import Features, MeasuredRun, synthesise
from dse.workloads.application import Application, KernelLaunch, Loop
from dse.workloads.base import Kernel, Loader, RecordedKernel, Workload
from dse.workloads.names import function_name, numbered

_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".out", ".xlsx", ".ncu-rep", ".nvprof", ".nvvp")
_ASSUMPTIONS_NOTED = 8


class ProfileFile(Fields):
    """A workload file that says what an export does not."""

    description: str = ""
    profile: str
    gpu: str | None = None
    hardware: dict[str, float] = Field(default={})
    kernels: Annotated[list[str], LISTED] = Field(default=[])
    anchor: bool = True


class Imported(NamedTuple):
    """What an export shows of one kernel."""

    features: Features
    gpu: Gpu  # that it was profiled on, at the clocks of that run
    assumptions: list[str]


@dataclass(frozen=True, eq=False)
class ExportKernel(RecordedKernel):
    """The mean launch of one kernel of an export."""

    file: ProfileFile
    record: Record
    card: Card
    left_out: list[str]  # notes on the rest of the export

    @property
    def digest(self) -> str:
        card = (self.card.gpu.fields(), self.card.is_alike)
        return digest(repr((self.full_name, self.record, card, self.file.hardware, self.file.anchor)))

    @property
    def measured_run(self) -> MeasuredRun | None:
        return self.imported().features.measured

    def profile(self, configuration: Mapping[str, Any], compute_capability: int) -> Profile:
        return synthesise(self.imported().features)

    def imported(self) -> Imported:
        """Return the features that the counters show, with all that had to be assumed."""
        gpu, unknown = as_profiled(self.card.gpu, self.record.quantities, self.file.hardware)
        known = Evidence(self.record.quantities, gpu)
        features = infer_features(self.record, known)
        anchored = self.file.anchor and self.card.is_alike
        if anchored and known.measured_s:
            run = MeasuredRun(gpu, known.measured_s * 1e3, clock_is_known="core_mhz" not in unknown)
            features = replace(features, measured=run)
        elif anchored:
            known.assume("no duration was measured, so none anchors the time")
        clocks = [f"profiled at the catalogue's {field} of {getattr(gpu, field):g}" for field in unknown]
        return Imported(features, gpu, [*self.left_out, *self.card.assumptions, *clocks, *known.assumptions])

    def provenance(self) -> dict[str, Any]:
        features, gpu, assumptions = self.imported()
        profiled = {"gpu": gpu.name, "core_mhz": gpu.core_mhz, "mem_mhz": gpu.mem_mhz}
        anchor = {"anchor_time_ms": features.measured.time_ms} if features.measured else {}
        described = {"short_name": self.short_name, "launches": self.record.launches}
        described |= {"profiled": profiled | anchor, "assumptions": assumptions}
        return described | ({"ncu_command": _ncu_command([self])} if assumptions else {})

    def notes(self) -> list[str]:
        return _notes([self])


@dataclass(frozen=True, eq=False)
class ExportWorkload(Workload):
    """An export of several kernels. It shows neither their order nor their buffers, so each is predicted alone."""

    kernels: list[ExportKernel]

    @property
    def digest(self) -> str:
        return digest(*(kernel.digest for kernel in self.kernels))

    def application(self, configuration: Mapping[str, Any] | None = None) -> Application:
        return Application([Loop(kernel.record.launches, [KernelLaunch(kernel)]) for kernel in self.kernels])

    def separate_kernels(self, names: Sequence[str] | None = None) -> list[tuple[Kernel, int]]:
        kernels = self.kernels if names is None else map(self.named, names)
        return [(kernel, kernel.record.launches) for kernel in kernels]

    def has_kernel(self, text: str) -> bool:
        return text in self._by_name or text.strip().lower() in self._by_name

    def find_kernel(self, text: str, configuration: Mapping[str, Any]) -> KernelLaunch:
        return KernelLaunch(self.named(text))

    def named(self, text: str) -> ExportKernel:
        """Return the one kernel that has this name, in full or in short, or else this text in its name."""
        found = self._by_name.get(text) or self._by_name.get(text.strip().lower())
        return found or self._by_name[super().find_kernel(text, {}).kernel.kernel]

    def notes(self) -> list[str]:
        return _notes(self.kernels)

    @cached_property
    def _by_name(self) -> dict[str, ExportKernel]:
        lowered = {kernel.short_name.lower(): kernel for kernel in self.kernels}
        return lowered | {name: kernel for kernel in self.kernels for name in (kernel.short_name, kernel.full_name)}


def _load(name: str, path: Path, data: Any, gpu: Gpu | None) -> Workload:
    """Load an export, or a workload file that names one. `gpu` is that of an export that names none."""
    file = ProfileFile(profile=path.name) if data is None else validated(ProfileFile, data, path)
    export_path = path.parent / Path(file.profile).expanduser()
    export = read_export(export_path)
    given = load_gpu(file.gpu, path.parent) if file.gpu else None
    full_names = numbered([record.kernel for record in export.records])
    short_names = numbered([function_name(record.kernel) for record in export.records])
    cards: dict[tuple[Any, ...], Card | None] = {}
    kernels = []
    for record, full_name, short_name in zip(export.records, full_names, short_names, strict=True):
        key = (record.device, record.quantities.get("capability"), record.quantities.get("sm_count"))
        if key not in cards:
            cards[key] = Card(given) if given else identify(record, export.printed_device, export_path.stem, gpu)
        if (card := cards[key]) is None:
            raise InputError(f"{export_path}: does not name the GPU that it was taken on; give one")
        kernels.append(ExportKernel(name, path.absolute(), full_name, short_name, file, record, card, export.notes))
    kernels[0].imported()  # refuses wrong `hardware` now
    if file.kernels:
        kernels = list(dict.fromkeys(map(ExportWorkload(name, path, kernels).named, file.kernels)))
    return kernels[0] if len(kernels) == 1 else ExportWorkload(name, path.absolute(), kernels)


LOADER = Loader(_load, suffixes=_SUFFIXES, key="profile")


def _notes(kernels: Sequence[ExportKernel]) -> list[str]:
    """Return the commonest assumptions, and the command that would spare them."""
    assumed = Counter(text for kernel in kernels for text in kernel.imported().assumptions)
    if not assumed:
        return []
    common = "; ".join(text for text, _ in assumed.most_common(_ASSUMPTIONS_NOTED))
    more = " (`dse predict` lists them by kernel)" if len(kernels) > 1 else ""
    return [f"{kernels[0].name}: assumed{more}: {common}", f"to assume less: {_ncu_command(kernels)}"]


def _ncu_command(kernels: Sequence[ExportKernel]) -> str:
    """Return the command for the profiled card, or for any card if the export leaves that in doubt."""
    capabilities = {
        each.record.quantities.get("capability") if each.card.assumptions else each.card.gpu.compute_capability
        for each in kernels
    }
    return ncu_command(capabilities.pop() if len(capabilities) == 1 else None)
