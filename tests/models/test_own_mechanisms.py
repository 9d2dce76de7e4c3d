"""Mechanisms from a user's files, among them the manual's."""

import pytest

import dse
from dse.errors import InputError
from dse.hardware import load_gpu
from dse.models import net_of
from dse.petri.codegen import generate
from tests.manual import ROOT, save_examples

MODELS = pytest.mark.parametrize("model", ["cpn", "analytical"])
UNLIMITED = {"power_limit_w": 10_000, "core_mhz": 1000, "launch_overhead_us": 0}
TRIAD_BYTES = 3 * 4 * 2**25

# Every special function of an SM passes one shared unit, which takes `table_cycles` for a warp.
TABLE = """
from dse.kernels.profile import Kind
from dse.mechanisms import Demand, Field, Mechanism, Scope
from dse.mechanisms.tokens import OPERATION, Server, busy
from dse.petri import Place, Put, SubNet, Transition, Use

LOOK_UP = Transition(
    "look_up",
    take={"i": "issued"},
    let=OPERATION | {"at": "max(i.at, table.free)"},
    guard="op.route == table_route",
    use={"table": Use("tables", "Server(free=at + table_cycles)")},
    put=[Put("completed", "Instruction(i, at=at, resume=at, done=at + op.latency)", delay="0")],
    monitors=[busy("table", "table_cycles")],
)

class Table(Mechanism):
    name = "table"
    fields = {"table_cycles": Field(1, 100, "For a warp", default=5)}
    units = {"table": Scope.SM}
    routes = ("table",)
    subnet = SubNet([Place("tables", Server, standing=True)], [LOOK_UP], {"table_cycles": float})

    def demand(self, run):
        rows = run.profile.instructions
        look_ups = rows["executed"][rows["kind"] == Kind.SFU].sum() / run.profile.blocks
        return Demand({"table": look_ups * run.designs.table_cycles})

    def set_up(self, run, sm):
        sm.route(run.profile.instructions["kind"] == Kind.SFU, "table")
        sm.marking["tables"] = 1
        sm.constants["table_cycles"] = run.designs.table_cycles
"""


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    save_examples(ROOT / "docs" / "mechanisms.md", tmp_path)
    monkeypatch.chdir(tmp_path)


@MODELS
def test_compression_by_two_is_a_bus_twice_as_wide(model):
    hardware = UNLIMITED | {"core_mhz": 3000}
    compressed = dse.predict("triad", "compressed.yaml", hardware=hardware, model=model)
    wide = dse.predict("triad", "a100-pcie", hardware=hardware | {"dram_bus_bits": 10240}, model=model)
    plain = dse.predict("triad", "a100-pcie", hardware=hardware, model=model)
    assert compressed["time_ms"] == pytest.approx(wide["time_ms"], rel=0.02)
    assert compressed["time_ms"] < 0.55 * plain["time_ms"]
    assert compressed["area_mm2"] == pytest.approx(plain["area_mm2"] + 12 * load_gpu("a100-pcie").area_factor)
    assert compressed["power_breakdown_w"]["compressor"] > 0


@MODELS
def test_an_added_unit_bounds_both_models(model):
    gpu = load_gpu("a100-pcie").with_mechanism("encryption.py:Encryption", cipher_bytes_per_cycle=256)
    prediction = dse.predict("triad", gpu, hardware=UNLIMITED, model=model)
    assert prediction["time_ms"] * 1e6 == pytest.approx(TRIAD_BYTES / 256, rel=0.02)
    assert prediction["utilisation"]["cipher"] > 0.98
    finding = dse.explain("triad", gpu, hardware=UNLIMITED, model=model).findings[0]
    assert finding["cause"] == "cipher"


@MODELS
def test_an_added_sub_net_takes_the_instructions_that_are_routed_to_it(tmp_path, model):
    (tmp_path / "table.py").write_text(TABLE)
    gpu = load_gpu("a100-pcie").with_mechanism("table.py:Table", table_cycles=10)
    busy, hardware = {"operation": "mufu", "block_size": 1024}, UNLIMITED | {"sm_count": 128}
    prediction = dse.predict("micro/arithmetic", gpu, parameters=busy, hardware=hardware, model=model)
    assert prediction["time_ms"] * 1e6 == pytest.approx(512 * 128 * 32 * 10, rel=0.02)


def test_a_mechanism_without_a_sub_net_shares_the_stock_nets_machine_code():
    assert generate(net_of(load_gpu("compressed.yaml")), False) == generate(net_of(load_gpu("t4")), False)


def test_a_sweep_gives_the_rows_of_predict_and_does_not_resume_after_an_edit(tmp_path):
    dse.sweep("ratios.yaml", out="out", workers=2)
    rows = dse.load("out").query("compression_ratio != 2")
    assert set(rows["model"]) == {"analytical", "cpn"}
    for row in rows.to_dict("records"):
        hardware = {name: row[name] for name in ("compression_ratio", "dram_bus_bits")}
        alone = dse.predict("triad", "compressed.yaml", hardware=hardware, model=row["model"])
        for name in ("time_ms", "power_w", "area_mm2"):
            assert row[name] == pytest.approx(alone[name], rel=1e-9)
        assert row["power_breakdown_w.compressor"] == pytest.approx(alone["power_breakdown_w"]["compressor"])

    code = tmp_path / "compression.py"
    code.write_text(code.read_text().replace("6.0 *", "7.0 *"))
    with pytest.raises(InputError, match="out"):
        dse.sweep("ratios.yaml", out="out", workers=1)
    stock = dse.predict("triad", "a100-pcie", model="analytical")["area_mm2"]
    added = 14 * load_gpu("a100-pcie").area_factor
    assert dse.predict("triad", "compressed.yaml", model="analytical")["area_mm2"] == pytest.approx(stock + added)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("class Own(Dram):\n    def demand(self, run): return super().demand(run)", "Petri net would ignore it"),
        ("class Own(Mechanism): pass", "needs a `name`"),
        ("class Own: name = 'own'", "derives from dse.mechanisms.Mechanism"),
        ("class Own(Dram):\n    fields = {'sm_count': Field(1, 2, '')}", "another field named sm_count"),
        ("class Own(Dram):\n    fields = Dram.fields | {'ratio': Field(1, 2, '')}", "ratio: missing"),
        ("class Own(Dram)", "own.py, line 2: SyntaxError"),
        ("import numpi", "own.py, line 2: ModuleNotFoundError"),
    ],
)
def test_a_slip_in_a_mechanism_is_named(tmp_path, body, message):
    (tmp_path / "own.py").write_text(f"from dse.mechanisms import *\n{body}\n")
    with pytest.raises(InputError, match=message):
        dse.predict("triad", load_gpu("a100-pcie").with_mechanism("own.py:Own"))
