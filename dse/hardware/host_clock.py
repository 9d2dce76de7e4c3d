"""Measures the CPU's clock. A virtual machine reports only the base clock, which is often far lower."""

import timeit

from dse.jit import cached_njit

_ROUNDS, _TRIES = 5_000_000, 20
_CYCLES_OF_A_ROUND = 2


@cached_njit()
def _chain(value: int, addend: int, mask: int, rounds: int) -> int:
    """Run operations that each wait for the last, and that take one cycle on every current core."""
    for _ in range(rounds):
        value = (value + addend) ^ mask
    return value


def measured_mhz() -> float:
    """Return the clock of a busy core, to the nearest 100 MHz. The quickest try is the one that nothing disturbed."""
    seconds = min(timeit.repeat(lambda: _chain(1, 3, 5, _ROUNDS), number=1, repeat=_TRIES))
    return round(_CYCLES_OF_A_ROUND * _ROUNDS / seconds / 1e6, -2)
