"""The caches against a model that is written the plain way, against hand counts, and against the exact run."""

from collections import OrderedDict

import numpy as np
import pytest

import dse
from dse.errors import InputError
from dse.kernels.launch import Buffer
from dse.kernels.profile import AddressTrace, CachePolicy, Kind
from dse.mechanisms.organisation import Cache
from dse.mechanisms.set_associative import sectors_in, simulate
from pipelines.slow_truth import errors_pct
from tests.kernels.sass.harness import profile

BOTH = pytest.mark.parametrize("model", ["cpn", "analytical"])
MIB = 1 << 20
X = Buffer("x", np.dtype(np.float32), 1 << 28)


def moved(sectors, is_store, cache):
    """Each touch takes one whole sector. Returns the sectors that are fetched, and those that are written back."""
    segments, count = sectors // 8, len(sectors)
    words = np.uint64(0xFF) << (8 * (sectors % 8)).astype(np.uint64)
    kinds, policies = np.array([Kind.GLOBAL_LOAD, Kind.GLOBAL_STORE]), np.full(2, CachePolicy.DEFAULT)
    touches = (segments.astype(np.int32), words, is_store.astype(np.int32), *[None] * 5)
    trace = AddressTrace(*touches, np.arange(segments.max() + 1), segments.max() + 1, kinds, policies)
    result = simulate(trace, np.arange(count), cache)
    return sectors_in(result.missed).sum(), result.written_back.sum()


@pytest.mark.parametrize("replacement", ["lru", "fifo"])
@pytest.mark.parametrize("line_bytes", [32, 64, 128, 256])
def test_one_set_acts_as_an_ordered_dictionary(replacement, line_bytes):
    random = np.random.default_rng(line_bytes)
    sectors, is_store = (400 * random.random(5000) ** 2).astype(int), random.random(5000) < 0.3
    lines, fetched, written = OrderedDict(), 0, 0
    for sector, stores in zip(sectors.tolist(), is_store.tolist(), strict=True):
        tag = sector * 32 // line_bytes
        if tag not in lines and len(lines) == 20:
            written += sum(lines.popitem(last=False)[1].values())
        line = lines.setdefault(tag, {})  # whether each of its sectors is dirty
        if replacement == "lru":
            lines.move_to_end(tag)
        fetched += sector not in line and not stores
        line[sector] = stores or line.get(sector, False)
    written += sum(sum(line.values()) for line in lines.values())
    assert moved(sectors, is_store, Cache(20, line_bytes, replacement, is_l2=True)) == (fetched, written)


def test_a_cycle_just_past_the_capacity_defeats_all_but_random_replacement():
    def miss_share(lines, replacement):
        cache = Cache(16, 32, replacement, is_l2=True).of_size(1024 * 32)
        return moved(np.tile(np.arange(lines), 100), np.zeros(100 * lines, bool), cache)[0] / (100 * lines)

    assert [miss_share(1024, each) for each in ("lru", "fifo", "random")] == [0.01] * 3
    assert [miss_share(1280, each) for each in ("lru", "fifo")] == [1, 1]
    # A line outlives m misses with the chance exp(-m / capacity), so the share s solves s = 1 - exp(-1.25 s).
    assert miss_share(1280, "random") == pytest.approx(0.371, abs=0.03)


def test_few_ways_add_conflicts():
    def miss_share(ways, seed):
        sectors = np.tile(np.random.default_rng(seed).choice(1 << 20, 4096, replace=False), 50)
        return moved(sectors, sectors < 0, Cache(ways, 32, "lru", is_l2=True).of_size(8192 * 32))[0] / len(sectors)

    # Of n lines in 2n places, a share of 1 - exp(-1/2) has a rival. One draw scatters by 0.01, so many are averaged.
    direct = np.mean([miss_share(1, seed) for seed in range(20)])
    assert direct == pytest.approx(0.02 + 0.98 * (1 - np.exp(-0.5)), abs=0.01)
    assert miss_share(64, seed=0) == 0.02


def gathers(table_mib):
    text = """__global__ void k(float* x, unsigned size) {
        unsigned at = blockIdx.x * 256 + threadIdx.x;
        float sum = 0;
        for (int i = 0; i < 8; i++) { at = (at ^ at >> 15) * 0x2c1b3c6d + 1; at = (at ^ at >> 12) * 0x297a2d39;
            sum += x[__umulhi(at, size / 32) * 32]; }
        if (sum == 1) x[0] = 0; }"""
    return profile(text, grid=4096, block=256, x=X, size=np.uint32(table_mib * MIB // 4))


@BOTH
def test_random_gathers_hit_by_the_share_of_their_table_that_fits(predict, model):
    result, requested = gathers(16), 4096 * 256 * 8 * 64
    for capacity in (2, 8):
        fetched = predict(result, model, l2_mib=capacity, l2_effective_share=1)["counters.dram_bytes"]
        assert fetched == pytest.approx(requested * (1 - capacity / 16) + capacity**2 / 32 * MIB, rel=0.06)


@BOTH
def test_the_blocks_of_an_sm_share_a_table_in_its_l1(predict, model):
    assert predict(gathers(1 / 16), model)["counters.l2_bytes"] < 0.03 * 4096 * 256 * 8 * 32


@BOTH
def test_planes_along_z_share_what_the_l2_holds(predict, model):
    text = """__global__ void k(float* x) { size_t at = (blockIdx.y * gridDim.x + blockIdx.x) * 256 + threadIdx.x;
        x[(blockIdx.z + 1ull << 21) + at] = x[at]; }"""
    result = profile(text, grid=(64, 64, 20), block=256, x=X)  # of planes of 4 MiB
    for capacity, reads in [(32, 1), (4, 20)]:
        moved = predict(result, model, l2_mib=capacity, l2_effective_share=1)["counters.dram_bytes"]
        assert moved == pytest.approx((20 + reads) * 4 * MIB, rel=0.03)


@BOTH
def test_one_instruction_may_read_several_arrays(predict, model):
    text = """__global__ void k(float* x, const float* even, const float* odd) {
        x[blockIdx.x * 256 + threadIdx.x] = (blockIdx.x % 2 ? odd : even)[blockIdx.x / 2 * 256 + threadIdx.x]; }"""
    halves = {name: Buffer(name, np.dtype(np.float32), 8 * MIB) for name in ("even", "odd")}
    result = profile(text, grid=65536, block=256, x=X, **halves)
    assert predict(result, model)["counters.dram_bytes"] == pytest.approx(128 * MIB, rel=0.01)


@BOTH
def test_a_shorter_line_holds_more_lone_sectors(predict, model):
    text = """__global__ void k(float* x) { float sum = 0;
        #pragma unroll 1
        for (int i = 0; i < 2560; i++) sum += x[(i % 64 * 32 + threadIdx.x) * 32];
        x[1 << 20] = sum; }"""
    result = profile(text, x=X)  # 2,048 lines of 256 KiB, of which 64 KiB are used
    long, short = (predict(result, model, l1_line_bytes=size)["counters.l2_bytes"] for size in (128, 32))
    assert long == pytest.approx(2560 * 32 * 32, rel=0.01)
    assert short < long / 20


CHASE = """__global__ void k(int* x) { int at = 0;
    #pragma unroll 16
    for (int i = 0; i < 20000; i++) at = LOAD(x + at);
    x[1024] = at; }"""


@BOTH
@pytest.mark.parametrize("load", ["__ldcg", "*(volatile int*)"])
def test_a_load_that_skips_the_l1_takes_a_trip_to_the_l2(predict, model, load):
    result = profile(CHASE.replace("LOAD", load), block=1, x=(np.arange(1025, dtype=np.int32) + 32) % 1024)
    near, far = (predict(result, model, l2_latency_cycles=200, l1_latency_cycles=each)["cycles"] for each in (20, 100))
    assert near == pytest.approx(far, rel=0.01)
    assert 200 < near / 20000 < 220


@BOTH
def test_streaming_loads_leave_other_data_in_the_l1(predict, model):
    text = """__global__ void k(float* x) { float sum = 0;
        #pragma unroll 1
        for (int i = 0; i < 10000; i++) sum += x[i % 500 * 32 + threadIdx.x] + LOAD(x + (1000 + i) * 32 + threadIdx.x);
        x[1 << 20] = sum; }"""
    sizes = {"shared_kib": 16, "l1_kib": 72}  # for the table of 500 lines, but not for as many streamed ones too
    plain, streamed = (
        predict(profile(text.replace("LOAD", load), x=X), model, **sizes)["counters.l2_bytes"] / (10000 * 128)
        for load in ("*", "__ldcs")
    )
    assert (plain, streamed) == pytest.approx((2, 1.05), abs=0.1)


def test_random_kernels_are_near_their_exact_runs():
    errors = errors_pct(range(14), largest=4_000_000).drop(columns=["family", "seconds"]).abs()
    assert errors["instructions"].max() < 2
    assert errors["DRAM bytes"].mean() < 5
    assert errors["DRAM bytes"].max() < 15


def test_a_trace_keeps_no_step_with_the_rows_of_an_array():
    assert abs(errors_pct([380])["DRAM bytes"].item()) < 5  # its rows are 17 sectors long


def test_an_exact_prediction_needs_code(tmp_path):
    exact, usual = (dse.predict("transpose", "rtx-2080-ti", exact=each) for each in (True, False))
    assert exact.counters["dram_bytes"] == 2 * 4 * 4096**2
    assert exact.time_ms == pytest.approx(usual.time_ms, rel=0.02)
    (tmp_path / "counts.yaml").write_text("features: {threads: 4096, fp32_per_thread: 200}")
    with pytest.raises(InputError, match="an exact run needs one kernel with its code"):
        dse.predict(tmp_path / "counts.yaml", "rtx-2080-ti", exact=True)


def test_a_stride_does_not_pile_into_few_sets_of_the_l2():
    # It mirrors a triangle whose rows are 1,393 words long, through an L2 of exactly 4 MiB.
    assert abs(errors_pct([806])["DRAM bytes"].item()) < 5


@BOTH
@pytest.mark.parametrize(
    ("index", "sectors", "completing"),
    [("4 * at + i", 16, 3), ("at + (i << 20)", 4, 0), ("16 * at + i", 32, 0), ("32 * at + i", 32, 0), ("at", 4, 0)],
    ids=["a struct", "four arrays", "as many lines as wait together", "more lines", "one word again"],
)
def test_stores_that_fill_a_sector_together_merge(predict, a100, model, index, sectors, completing):
    text = f"""__global__ void k(volatile float* x) {{ int at = blockIdx.x * 256 + threadIdx.x;
        for (int i = 0; i < 4; i++) x[{index}] = i; }}"""
    sent = predict(profile(text, grid=256, block=256, x=X), model)["counters.l2_bytes"] / (256 * 8 * 32)
    assert sent == pytest.approx(sectors * (4 - completing * a100.store_merge_share), rel=0.01)


@BOTH
@pytest.mark.parametrize(
    ("index", "walking"),
    [("(step * 32 + row) * 64", 0), ("(row * 4 + step) * 64", 3 / 4)],  # a row's first segment follows none
)
def test_tiles_that_walk_along_many_rows_reopen_pages(predict, model, index, walking):
    text = f"""__global__ void k(float* x) {{ float sum = 0;
        _Pragma("unroll 1") for (int step = 0; step < 4; step++)
            for (int row = 0; row < 32; row++) sum += x[blockIdx.x * 8192 + {index} + threadIdx.x];
        if (sum == 1) x[0] = 0; }}"""
    result, slow_bus = profile(text, grid=4096, block=64, x=X), {"dram_efficiency": 0.05}
    free, costly = (predict(result, model, dram_reopening_share=share, **slow_bus)["time_ms"] for share in (0, 1))
    assert costly / free == pytest.approx(1 + walking, rel=0.02)


@pytest.mark.parametrize("side", [4096, 4008], ids=["whole tiles", "a ragged edge"])
def test_a_plain_transpose_with_tiles_of_16_takes_about_its_measured_time(side):
    """Our H100 took 0.146 ms for a side of 4096, with none of the gain that merged stores would bring."""
    plain = {"tile_size": 16, "block_size_y": 16, "use_shmem": 0, "use_padding": 0}
    found = dse.predict("transpose", "h100-sxm", parameters=plain | {"matrix_width": side, "matrix_height": side})
    assert found.time_ms == pytest.approx(0.146 * (side / 4096) ** 2, rel=0.1)
