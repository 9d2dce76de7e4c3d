"""A folder that `dse capture` has written, as a workload."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from dse.cache import InputFile, digest, local_copy
from dse.errors import ConfigurationError, InputError
from dse.hardware import Gpu
from dse.kernels import Profile
from dse.kernels.cubin import demangled
from dse.workloads import capture_format as stored
from dse.workloads.application import Application, KernelLaunch, Loop, Mark, Step, Synchronise, Transfer, Wait
from dse.workloads.base import Loader, RecordedKernel, Workload
from dse.workloads.captured_launch import profile_of
from dse.workloads.names import function_name, numbered

_demangled = cache(demangled)


@dataclass(frozen=True)
class _Folder:
    """A capture's files. They travel to a cluster once, and each process reads the manifest once."""

    digest: str
    manifest_file: InputFile = field(compare=False)
    data_file: InputFile = field(compare=False)

    @property
    def manifest(self) -> stored.Manifest:
        return _manifest(self)

    def read(self, content: str) -> memoryview:
        path = self.data_file.path
        return stored.read_blob(local_copy(path), path, self.manifest.blobs[content], content)


@lru_cache(256)
def _manifest(folder: _Folder) -> stored.Manifest:
    return stored.read_manifest(local_copy(folder.manifest_file.path), folder.manifest_file.path)


@dataclass(frozen=True, eq=False)
class CapturedKernel(RecordedKernel):
    """The launches of one kernel that behave alike, on the same buffers and stream."""

    folder: _Folder
    step: stored.LaunchStep

    @property
    def trace(self) -> stored.Trace:
        """The launch as it was captured, with its `symbol`, `grid` and `block`."""
        return self.folder.manifest.traces[self.step.trace]

    @property
    def digest(self) -> str:
        return digest(self.trace.model_dump_json())

    @property
    def needs_compiling(self) -> bool:
        return True

    def profile(self, configuration: Mapping[str, Any], compute_capability: int) -> Profile:
        try:
            return profile_of(self.trace, compute_capability, self.folder.read)
        except ConfigurationError as error:
            raise type(error)(f"{self.name}: kernel {self.short_name}: {error}") from None

    def provenance(self) -> dict[str, Any]:
        return {"short_name": self.short_name, "symbol": self.trace.symbol}

    def notes(self) -> list[str]:
        if self.trace.is_guessed:
            return [f"{self.name}: {self.short_name} was steered by values that were not computed"]
        if self.step.follows_guess:
            return [f"{self.name}: {self.short_name} was launched after the host got values that were not computed"]
        return []


@dataclass(frozen=True, eq=False)
class CapturedProgram(Workload):
    """All that a program asked of the GPU."""

    folder: _Folder

    @property
    def manifest(self) -> stored.Manifest:
        return self.folder.manifest

    @property
    def digest(self) -> str:
        return self.folder.digest

    @property
    def needs_compiling(self) -> bool:
        return True

    def application(self, configuration: Mapping[str, Any] | None = None) -> Application:
        return _application(self.name, self.path, self.folder)

    def has_kernel(self, text: str) -> bool:
        return any(launch.kernel.is_named(text) for launch in self.application().launches)

    def notes(self) -> list[str]:
        return [f"{self.name}: {note}" for note in self.manifest.notes]

    def in_order(self) -> Iterator[CapturedKernel]:
        """Yield the kernel of every recorded launch, in the program's order."""
        return _unrolled(self.application().steps)


def _unrolled(steps: Sequence[Step]) -> Iterator[CapturedKernel]:
    for step in steps:
        if isinstance(step, KernelLaunch) and isinstance(step.kernel, CapturedKernel):
            yield step.kernel
        elif isinstance(step, Loop):
            for _ in range(step.count):
                yield from _unrolled(step.steps)


@lru_cache(256)
def _application(name: str, path: Path, folder: _Folder) -> Application:
    manifest = folder.manifest
    launched = [step for step in manifest.steps if isinstance(step, stored.LaunchStep)]
    signatures = [_demangled(manifest.traces[step.trace].symbol) for step in launched]
    names = zip(numbered(signatures), numbered([function_name(each) for each in signatures]), strict=True)
    steps: list[Step] = []
    copied: dict[str, Counter[str]] = {"to_device": Counter(), "to_host": Counter()}
    for step in manifest.steps:
        match step:
            case stored.LaunchStep():
                kernel = CapturedKernel(name, path, *next(names), folder, step)
                steps.append(KernelLaunch(kernel, buffers=step.buffers, stream=step.stream))
            case stored.TransferStep():
                steps.append(Transfer(step.buffer, step.size_bytes, step.direction, step.stream))
            case stored.MarkStep():
                steps.append(Mark(step.event, step.stream))
            case stored.WaitStep():
                steps.append(Wait(step.event, step.stream))
            case stored.SynchroniseStep():
                steps.append(Synchronise(step.stream))
            case stored.LoopStep():
                steps.append(Loop(step.count, [steps[index] for index in step.body]))
    for step, count in _counted(manifest):
        if isinstance(step, stored.TransferStep) and step.direction in copied:
            copied[step.direction][step.buffer] += count * step.size_bytes
    return Application(
        [steps[index] for index in manifest.order],
        inputs=copied["to_device"],
        outputs=copied["to_host"],
        non_blocking_streams=frozenset(manifest.non_blocking_streams),
    )


def _counted(manifest: stored.Manifest) -> Iterator[tuple[stored.StepRecord, int]]:
    """Yield each step with how often it runs. A loop comes after its body in the table, so going back counts all."""
    counts = Counter(manifest.order)
    for index, step in reversed(list(enumerate(manifest.steps))):
        if isinstance(step, stored.LoopStep):
            for inner in step.body:
                counts[inner] += counts[index] * step.count
        yield step, counts[index]


def _load(name: str, path: Path, _data: Any, _gpu: Gpu | None) -> CapturedProgram:
    path = path.absolute()
    manifest_file, data_file = InputFile(path / stored.MANIFEST), InputFile(path / stored.DATA)
    folder = _Folder(manifest_file.digest, manifest_file, data_file)
    size = max((blob.offset + blob.size for blob in folder.manifest.blobs.values()), default=0)
    if not data_file.path.is_file() or data_file.path.stat().st_size != size:
        raise InputError(
            f"{data_file.path}: is missing or damaged; copy the folder again, or capture the program again"
        )
    return CapturedProgram(name, path, folder)


LOADER = Loader(_load, folder_file=stored.MANIFEST)
