"""What a launch's buffers move past caches of given sizes, from the replay of its address traces."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dse.hardware import Constants, Designs, Values
from dse.kernels.profile import IS_CACHED_LOAD, IS_WRITE, SECTOR_BYTES, AddressTrace, Kind, Profile
from dse.kernels.synthesis import SynthesisedProfile
from dse.mechanisms.locality import Traffic, locality_of, replay
from dse.mechanisms.organisation import UNBOUNDED_BYTES, Cache, L1Misses

_MERGING_BYTES = 2.0**23  # about what a wave reads while its blocks' drift lasts
_SOME_L1_BYTES = 2.0**15
_LEAST_REPEATED = 0.05  # of a buffer's loads; fewer repeated ones are not worth taking out of the L2's trace


class Sharing(NamedTuple):
    """How a launch's blocks share the caches."""

    resident: int  # in an SM
    per_sm: int  # that it runs in all
    together: int  # on the chip


def _l1(constants: Constants) -> Cache:
    return Cache(int(constants.l1_ways), int(constants.l1_line_bytes), constants.l1_replacement, is_l2=False)


def _l2(constants: Constants) -> Cache:
    shape = (int(constants.l2_ways), int(constants.l2_line_bytes), constants.l2_replacement)
    return Cache(*shape, is_l2=True, fetched_sectors=int(constants.dram_access_sectors))


def _exactly(
    trace: AddressTrace, constants: Constants, sharing: Sharing, l1_bytes: float
) -> tuple[L1Misses, AddressTrace]:
    sms = -(-sharing.together // sharing.resident)
    return replay.through_every_l1(trace, _l1(constants).of_size(l1_bytes), sms, sharing.resident)


@lru_cache(maxsize=2048)
def past_l1(profile: Profile, constants: Constants, sharing: Sharing, l1_bytes: float) -> Traffic:
    """Return the traffic of each access to the L2."""
    locality = locality_of(profile)
    if isinstance(profile, SynthesisedProfile):
        return locality.past_the_l1(locality.given_misses(profile, l1_bytes / sharing.resident, l1_bytes))
    assert profile.sm_trace and profile.grid_trace
    if profile.is_exact:
        misses, _ = _exactly(profile.grid_trace, constants, sharing, l1_bytes)
        traffic = locality.past_the_l1(locality.traced_misses(misses))
    else:
        misses = replay.l1_misses(profile.sm_trace, _l1(constants), l1_bytes, sharing.resident, sharing.per_sm)
        traffic = locality.past_the_l1(locality.traced_misses(misses), least_bytes=_loaded_bytes(profile)[2])
    return traffic._replace(l2_write_bytes=traffic.l2_write_bytes * (1 - _merged_shares(profile, constants)))


def _merged_shares(profile: Profile, constants: Constants) -> np.ndarray:
    """Return, by access, the share of its stores that join an earlier one which still waits to leave the L1."""
    assert profile.sm_trace
    rows = profile.instructions[profile.accesses["instruction"]]
    # Any other warp's store pushes out one that fills the whole buffer.
    fits = rows["lines"] <= (constants.store_buffer_lines - 1) * rows["requests"]
    # In a trace, other warps' stores may lie between two of one warp.
    again = replay.completing_stores(profile.sm_trace, int(constants.store_buffer_lines) * profile.block_warps)
    return constants.store_merge_share * again[profile.accesses["number"]] * fits


class _Scale(NamedTuple):
    """From the grid's trace to the launch. Each table has a row for each buffer, and the columns of L2Moves.

    The trace says how often each byte of a footprint moves. Where it covers a part of the grid, the other parts move
    their data as often, and find what earlier parts have used as a later launch would.
    """

    owners: np.ndarray  # by the number of an access: its row
    bytes_per_sector: np.ndarray  # what a sector that moves in the trace stands for, in one such part
    parts: np.ndarray  # that use each byte
    unseen_bytes: np.ndarray  # of the buffers that lie between the trace's segments, or past its blocks

    def by_buffer(self, columns: Iterable[np.ndarray]) -> np.ndarray:
        return np.transpose([np.bincount(self.owners, column, len(self.parts) + 1)[:-1] for column in columns])

    def summed(self, moves: "replay.L2Moves") -> np.ndarray:
        return self.by_buffer(moves) * self.bytes_per_sector


@lru_cache(maxsize=256)
def _scale(profile: Profile) -> _Scale:
    trace, buffers, accesses = profile.grid_trace, locality_of(profile).buffers, profile.accesses
    assert trace
    is_write, shape = IS_WRITE[trace.kinds[accesses["number"]]], (len(buffers), 3)
    scale = _Scale(np.full(len(trace.kinds), len(buffers)), np.zeros(shape), np.ones(shape), np.zeros(shape))
    for row, use in enumerate(buffers):
        scale.owners[accesses["number"][use.accesses]] = row
        for name, columns, chosen in (("read_bytes", [0], ~is_write), ("written_bytes", [1, 2], is_write)):
            rows = accesses[use.accesses[chosen[use.accesses]]]
            asked, traced = rows["sectors"].sum(), rows["traced_sectors"].sum()
            if use.is_local:
                scale.bytes_per_sector[row, columns] = SECTOR_BYTES * trace.stride * asked / traced if traced else 0
                continue
            footprint = min(profile.buffers[name][use.row], SECTOR_BYTES * asked)
            seen = profile.buffers[f"traced_{name}"][use.row]
            if seen and traced and footprint:
                scale.bytes_per_sector[row, columns] = SECTOR_BYTES * trace.stride * footprint / seen
                scale.parts[row, columns] = max(seen * asked / traced / footprint, 1) if traced < 0.99 * asked else 1
            else:
                scale.unseen_bytes[row, columns[-1]] = footprint
    return scale


@lru_cache(maxsize=256)
def _loaded_bytes(profile: Profile) -> np.ndarray:
    """Return, by buffer, the bytes that are loaded, those that their block has had, and those that none has."""
    assert profile.grid_trace
    scale = _scale(profile)
    loaded = scale.by_buffer(replay.loaded_sectors(profile.grid_trace)).T * scale.bytes_per_sector[:, 0]
    loaded[:2] *= scale.parts[:, 0]
    return loaded


def _reaching_l2(profile: Profile, constants: Constants, sharing: Sharing, l1_bytes: float) -> AddressTrace:
    """Return the grid's trace without the loads that hit the L1.

    A sampled one loses as many of each block's repeated loads as leave the L1's misses, in steps of a quarter.
    """
    assert profile.grid_trace
    if profile.is_exact:
        return _exactly(profile.grid_trace, constants, sharing, l1_bytes)[1]
    asked, repeated, _ = _loaded_bytes(profile)
    if not (is_repeated := repeated > _LEAST_REPEATED * asked).any():
        return profile.grid_trace
    read_bytes = np.asarray(past_l1(profile, constants, sharing, l1_bytes).l2_read_bytes)
    missed = [read_bytes[use.accesses].sum() for use in locality_of(profile).buffers]
    shares = np.rint(4 * np.clip((asked - missed) / np.maximum(repeated, 1), 0, 1) * is_repeated) / 4
    return replay.without_l1_hits(profile.grid_trace, tuple(np.append(shares, 0)[_scale(profile).owners].tolist()))


@lru_cache(maxsize=2048)
def to_dram(profile: Profile, constants: Constants, sharing: Sharing, l1_bytes: float, l2_bytes: float) -> np.ndarray:
    """Return, by buffer, the bytes that a cold L2 fetches for loads, fetches for writes, and writes back."""
    trace, scale, cache = _reaching_l2(profile, constants, sharing, l1_bytes), _scale(profile), _l2(constants)
    clusters = max(sharing.together // profile.cluster_blocks, 1)
    waves = replay.Waves(clusters, _drift(profile, constants), profile.local_segments)
    moved = scale.summed(replay.l2_moves(trace, cache, l2_bytes, waves)) * scale.parts + scale.unseen_bytes
    if (scale.parts > 1).any():
        first_touches = scale.summed(replay.l2_moves(trace, cache, UNBOUNDED_BYTES, waves._replace(blocks=1)))
        kept = 1 - evicted_share(constants, locality_of(profile).footprint_bytes / l2_bytes)
        moved -= first_touches * (scale.parts - 1) * kept
    return np.maximum(moved, 0)


def _drift(profile: Profile, constants: Constants) -> float:
    """Return the share of their length by which blocks get out of step.

    Long blocks that share data do not drift further, since the one in front waits for DRAM and the others do not.
    """
    loaded_bytes = SECTOR_BYTES * (profile.instructions["sectors"] @ IS_CACHED_LOAD[profile.instructions["kind"]])
    return min(constants.block_drift_share, 1024 * constants.block_drift_kib * profile.blocks / max(loaded_bytes, 1))


@lru_cache(maxsize=256)
def merged_shares(profile: Profile, constants: Constants) -> np.ndarray:
    """Return, by instruction, the share of its reads of the L2 that join another SM's read of the same line.

    Only copies to shared memory count, whose pipelines keep blocks in step. How many SMs want a line together is
    how much more a wave reads than passes a small cache.
    """
    rows, shares = profile.instructions, np.zeros(len(profile.instructions))
    is_copy = rows["kind"] == Kind.ASYNC_COPY
    if constants.l2_merged_reads == 1 or isinstance(profile, SynthesisedProfile) or not rows["sectors"] @ is_copy:
        return shares
    sharing = Sharing(1, 1, int(constants.typical_sm_count))
    distinct = to_dram(profile, constants, sharing, _SOME_L1_BYTES, _MERGING_BYTES)[:, 0]
    for use, fetched in zip(locality_of(profile).buffers, distinct, strict=True):
        read = SECTOR_BYTES * (rows["sectors"] * IS_CACHED_LOAD[rows["kind"]])[use.instructions].sum()
        shares[use.instructions] = 1 - np.clip(fetched / max(read, 1), 1 / constants.l2_merged_reads, 1)
    return shares * is_copy


def evicted_share(designs: Designs | Constants, capacities: Values) -> Values:
    """Return the share of some data that is gone once so many times the L2's capacity has passed through it."""
    return np.interp(capacities, (designs.l2_kept_share, designs.l2_lost_share), (0, 1))
