"""The one interface of all kinds of workload."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from dse.errors import InputError, unknown_name
from dse.hardware import Gpu
from dse.kernels import Profile
from dse.kernels.base import Tunable
from dse.kernels.build import Code
from dse.kernels.schema import Value
from dse.kernels.synthesis import MeasuredRun
from dse.workloads.application import Application, KernelLaunch

_KERNELS_LISTED = 8

Request = tuple[Mapping[str, Any], int]  # a configuration, and the compute capability of a GPU


class Workload(Tunable):
    """Something to predict, which gives an application for each configuration of its parameters."""

    @property
    def kernel(self) -> str:
        """What the `kernel` column of its predictions holds."""
        return self.name

    @property
    @abstractmethod
    def digest(self) -> str:
        """A digest of all that predictions depend on. Comments and layout are not part of it."""

    @abstractmethod
    def application(self, configuration: Mapping[str, Any] | None = None) -> Application:
        """Return all that runs with these parameters."""

    @property
    def code(self) -> Code | None:
        """The code to compile and run, if the workload is one kernel that has any."""
        return None

    @property
    def needs_compiling(self) -> bool:
        """Whether any of its kernels has code."""
        return self.code is not None

    @property
    def measured_run(self) -> MeasuredRun | None:
        """The measurement that anchors the predicted time, if the workload is one kernel that has any."""
        return None

    @property
    def program_text(self) -> str | None:
        """The text from which `dse generate` writes a program, which a sweep keeps with its results."""
        return None

    def notes(self) -> list[str]:
        """Return what its predictions assume, in a few lines."""
        return []

    def autotuned(self, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Value]]:
        """Return the configurations of which it takes the fastest, each with these values in place of its own.

        There are none if its parameters combine freely, and those that are left open keep their defaults.
        """
        return []

    def as_code(self, configuration: Mapping[str, Any]) -> str | None:
        """Return a configuration as the user's program would state it, if it has a form of its own there."""
        return None

    def portable(self, requests: Iterable[Request]) -> Self:
        """Return the workload as another process or machine can take it, to predict just these requests."""
        return self

    def separate_kernels(self, names: Sequence[str] | None = None) -> list[tuple["Kernel", int]]:
        """Return the kernels with their launches, or those named, if sweeps and tables give each a row of its own."""
        return []

    def is_named(self, text: str) -> bool:
        """Return whether a table's `workload` or `kernel` cell means this workload as a whole."""
        return text.lower() in {name.lower() for name in (self.name, Path(self.name).name, self.kernel)}

    def has_kernel(self, text: str) -> bool:
        """Return whether a table's `kernel` cell means one of several kernels of this workload."""
        return False

    def find_kernel(self, text: str, configuration: Mapping[str, Any]) -> KernelLaunch:
        """Return the launch of the one kernel that has this name, or else this text in its name."""
        launches = self.application(configuration).launches
        found = [each for each in launches if each.kernel.is_named(text)]
        if len(found) != 1:
            found = [each for each in launches if text.lower() in each.kernel.kernel.lower()]
        if not found:
            names = [each.kernel.short_name for each in launches]
            raise InputError(f"{self.name}: {unknown_name('kernel', text, names)}")
        if len(found) > 1:
            raise InputError(f"{self.name}: {text!r} fits {len(found)} kernels, such as {_listed(found)}")
        return found[0]

    def chosen(self, parameters: Mapping[str, Any] | None) -> tuple["Workload", dict[str, Any]]:
        """Return the workload with its configuration; or, if `parameters` name a `kernel`, that kernel with its own."""
        others = dict(parameters or {})
        if "kernel" not in others or "kernel" in self.parameters:
            return self, self.configuration(others)
        name = str(others.pop("kernel"))
        launch = self.find_kernel(name, self.configuration(others))
        return launch.kernel, dict(launch.configuration)

    def one_launch(self, parameters: Mapping[str, Any] | None) -> KernelLaunch:
        """Return the launch of the only kernel, or of the one that `parameters` name."""
        workload, configuration = self.chosen(parameters)
        launches = list(workload.application(configuration).launches)
        if not launches:
            raise InputError(f"{self.name}: launches no kernel")
        if len(launches) > 1:
            advice = f"choose one with the parameter `kernel`, such as {_listed(launches)}"
            raise InputError(f"{self.name}: holds {len(launches)} kernels; {advice}")
        return launches[0]

    def runnable(self, parameters: Mapping[str, Any] | None) -> tuple[Code, Mapping[str, Any]]:
        """Return the code and the configuration of `one_launch`, for work that compiles or runs it."""
        launch = self.one_launch(parameters) if self.needs_compiling else None
        if launch is None or launch.kernel.code is None:
            raise InputError(f"{self.path}: has no code to run; this needs a `source` or a skeleton model")
        return launch.kernel.code, launch.configuration


class Kernel(Workload):
    """A workload that is one launch. The kernels of an application are such workloads too."""

    @abstractmethod
    def profile(self, configuration: Mapping[str, Any], compute_capability: int) -> Profile:
        """Return what one configuration does on a GPU of this compute capability (80 for 8.0)."""

    @property
    def short_name(self) -> str:
        """The name that tables show and that `-p kernel=NAME` takes."""
        return self.kernel

    def application(self, configuration: Mapping[str, Any] | None = None) -> Application:
        return Application([KernelLaunch(self, configuration or {})])

    def mappings(self, compute_capability: int) -> list[KernelLaunch]:
        """Return the launches that could stand for it, if it is a call of the library."""
        return []

    def with_less_shared_memory(self) -> KernelLaunch | None:
        """Return the same call of the library for SMs that none of its mappings fits, if there is one."""
        return None

    def provenance(self) -> dict[str, Any]:
        """Return the keys that say in a prediction where its input comes from."""
        return {}


@dataclass(frozen=True, eq=False)
class RecordedKernel(Kernel):
    """A kernel that a capture or a profiler saw, which has the long name that its compiler gave it."""

    full_name: str  # numbered, if the kernel comes again with another grid or behaviour
    function_name: str  # without return type, namespaces, template arguments and parameters

    @property
    def kernel(self) -> str:
        return self.full_name

    @property
    def short_name(self) -> str:
        return self.function_name

    def is_named(self, text: str) -> bool:
        return super().is_named(text) or text.strip().lower() == self.short_name.lower()


class Loader(NamedTuple):
    """How one kind of workload is recognised and read."""

    # Takes the workload's name, its file, that file's content if it is YAML, and the GPU that will be predicted.
    load: Callable[[str, Path, Any, Gpu | None], Workload]
    suffixes: tuple[str, ...] = ()  # of its files that are not YAML
    key: str = ""  # that marks its YAML files
    folder_file: str = ""  # the name of the file that marks its folders
    built_in: Callable[[], dict[str, Path]] = dict  # gives the file of each workload that has a name


def _listed(launches: Sequence[KernelLaunch]) -> str:
    return ", ".join(each.kernel.short_name for each in launches[:_KERNELS_LISTED])
