"""Runs a compiled net."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from dse.cache import digest
from dse.petri import codegen, runtime
from dse.petri.net import Net, NetError, Place

MAX_ROWS = 1 << 24  # of one place, log or the agenda

# A number of all-zero tokens, or the tokens' columns. The column `_time` says when each is first available.
Tokens = int | Mapping[str, Sequence[float] | np.ndarray]
Ending = Literal["dead", "time", "firings"]
_ENDINGS: dict[int, Ending] = {codegen.DEAD: "dead", codegen.TIME_LIMIT: "time", codegen.FIRING_LIMIT: "firings"}


@dataclass(frozen=True)
class Outcome:
    ending: Ending  # no transition can fire any more, or the limit that was reached
    time: float
    firings: dict[str, int]
    marking: dict[str, np.ndarray]  # each place's tokens, as records
    tallies: dict[str, np.ndarray]
    logs: dict[str, np.ndarray]  # records of time and value


class Simulator:
    """A net compiled to machine code, once: the result is cached on disk by content."""

    def __init__(self, net: Net, *, check_bounds: bool = True) -> None:
        from dse.jit import keep_machine_code  # Numba is slow to import, and a declaration does not need it

        self.net = net
        source = codegen.generate(net, check_bounds)
        self._used_constants = {name: net.constants[name] for name in codegen.used_constants(source)}
        name = f"net_{digest(source)}"
        if name not in sys.modules:
            module = ModuleType(name)
            exec(compile(source, f"<{name}>", "exec"), vars(module))
            keep_machine_code(module.simulate, "nets", digest(source))
            sys.modules[name] = module  # Numba finds a loaded function's globals by this name
        self._simulate = sys.modules[name].simulate
        self._dtypes = {place.name: np.dtype(place.colour.dtype.descr + runtime.BOOKKEEPING) for place in net.places}
        self._stores = codegen.stores(net)
        self._rows = dict.fromkeys(self._stores, 256)

    def run(
        self,
        marking: Mapping[str, Tokens],
        constants: Mapping[str, Any] | None = None,
        *,
        until: float = math.inf,
        max_firings: int = 10**9,
        seed: int = 0,
    ) -> Outcome:
        for name in marking:
            self.net.place(name)
        values = self._constants(constants or {})
        while True:
            places = [self._mark(place, marking.get(place.name, 0)) for place in self.net.places]
            logs = [np.empty(self._rows[f"log_{name}"], runtime.LOG) for name in self.net.logs]
            queues = [np.zeros(self._rows[f"queues_{name}"], runtime.QUEUE) for name in self.net.queued]
            agenda = np.empty(self._rows["agenda"], runtime.AGENDA)
            stores = [agenda, *(tokens for tokens, _ in places), *logs, *queues]
            filled = np.array([0, *(used for _, used in places), *(0 for _ in logs + queues)])
            firings = np.zeros(len(self.net.transitions), np.int64)
            tallies = {name: np.zeros(bins) for name, bins in self.net.tallies.items()}
            code, time = self._simulate(
                float(until), int(max_firings), seed, filled, firings, *stores, *tallies.values(), *values
            )
            if code == codegen.NEGATIVE_DELAY:
                raise NetError(f"a delay is negative or not a number at time {time}")
            if code < 0:
                break
            # The run is deterministic, so it starts again with a larger array.
            self._grow(self._stores[code])
        marked, logged = zip(self.net.places, places, strict=True), zip(self.net.logs, logs, strict=True)
        return Outcome(
            ending=_ENDINGS[code],
            time=time,
            firings={t.name: int(count) for t, count in zip(self.net.transitions, firings, strict=True)},
            marking={place.name: _present(place, rows) for place, (rows, _) in marked},
            tallies=tallies,
            logs={name: log[: filled[self._stores.index(f"log_{name}")]] for name, log in logged},
        )

    def _constants(self, given: Mapping[str, Any]) -> list[Any]:
        if mismatched := given.keys() ^ self.net.constants.keys():
            raise NetError(f"missing or unknown constants: {', '.join(sorted(mismatched))}")
        # Fixed types and array flags keep Numba to one compilation.
        return [
            np.require(given[name], requirements=["C", "W"]) if kind is np.ndarray else kind(given[name])
            for name, kind in self._used_constants.items()
        ]

    def _mark(self, place: Place, tokens: Tokens) -> tuple[np.ndarray, int]:
        columns = tokens if isinstance(tokens, Mapping) else {}
        count = max(map(len, columns.values()), default=0) if isinstance(tokens, Mapping) else tokens
        first, spare = (0, 0) if place.standing else (1, self._rows[f"place_{place.name}"])
        rows = np.zeros(first + count + spare, self._dtypes[place.name])
        for column, values in columns.items():
            if column not in (rows.dtype.names or ()):
                raise NetError(f"{place.colour.name} has no field {column!r}")
            rows[column][first : first + count] = values
        return rows, first + count

    def _grow(self, store: str) -> None:
        if self._rows[store] >= MAX_ROWS:
            raise NetError(f"{store.replace('_', ' ', 1)} grew past {MAX_ROWS} entries")
        self._rows[store] *= 16


def _present(place: Place, rows: np.ndarray) -> np.ndarray:
    return rows if place.standing else rows[rows["_stamp"] > 0]
