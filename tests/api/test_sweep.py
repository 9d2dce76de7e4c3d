import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import dse
from dse.cluster import Workers
from dse.errors import InputError
from dse.studies.study import ANALYTICAL

pytestmark = pytest.mark.usefixtures("shared_ray")


@pytest.fixture(autouse=True)
def one_tracking_store(tmp_path_factory, monkeypatch):
    """Creating MLflow's tables takes seconds."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.getbasetemp()}/sweeps.db")


def runs_of(result):
    from mlflow import MlflowClient

    client = MlflowClient(result.run.tracking_uri)
    key = json.loads((result.folder / "sweep.json").read_text())["id"]
    return client, client.search_runs([result.run.experiment_id], f"tags.`dse.id` = '{key}'")


def test_a_grid_records_every_row_and_the_cause_of_each_failure(write_sweep):
    file = write_sweep(
        workloads=[{"workload": "scale.yaml", "parameters": {"variant": [0, 1]}}],
        hardware={"sm_count": [0, 20, 108], "max_warps_per_sm": [4, 64]},
        constraints=["area_mm2 < 500", "items == 1"],
        search={"sampler": "grid"},
    )
    result = dse.sweep(file, out="out")
    assert not Path("out/mlflow.db").exists()
    rows = pd.read_parquet("out/predictions").query("stage == 'search'")
    assert len(rows.drop_duplicates(["block", "items", "variant", "sm_count", "max_warps_per_sm"])) == len(rows) == 36
    for row in rows.itertuples():
        fits = row.block <= 32 * row.max_warps_per_sm
        cause = "compile" if row.variant else "impossible" if not row.sm_count else "ok" if fits else "launch"
        assert row.status.startswith(cause)
        if cause == "ok":
            parameters = {"block": row.block, "items": row.items}
            hardware = {"sm_count": row.sm_count, "max_warps_per_sm": row.max_warps_per_sm}
            alone = dse.predict("scale.yaml", "a100-pcie", parameters=parameters, hardware=hardware, model="analytical")
            assert (row.time_ms, row.power_w) == pytest.approx((alone["time_ms"], alone["power_w"]))
    feasible = rows.query("status == 'ok' and area_mm2 < 500 and items == 1")
    assert result.front["time_ms"].min() == feasible["time_ms"].min() > rows["time_ms"].min()
    assert min(trial.values[0] for trial in result.optuna_study().best_trials) == feasible["time_ms"].min()
    assert result.failures["rows"].sum() == (rows["status"] != "ok").sum()


def test_auto_confirms_the_front_with_the_net_and_records_it_beside_measurements(folder, write_sweep):
    on_t4 = dse.predict("scale.yaml", "t4", parameters={"block": 64})
    (folder / "times.csv").write_text(f"block,time_ms,power_w\n64,{on_t4['time_ms'] / 1.25},{on_t4['power_w']}\n")
    small = {"workload": "scale.yaml", "name": "small", "weight": 3, "parameters": {"block": 64}}
    file = write_sweep(
        workloads=["scale.yaml", small],
        gpu=["a100-pcie", "t4"],
        hardware={"sm_count": {"min": 20, "max": 120, "step": 10}, "core_mhz": {"min": 900, "max": 1500}},
        model="auto",
        search={"trials": 200, "confirm": 24},
        measurements=[{"workload": "scale.yaml", "gpu": "t4", "file": "times.csv"}],
    )
    result = dse.sweep(file)
    rows = dse.load(result.folder)
    assert (rows["stage"] == "search").sum() == 2 * 200
    best = result.front.iloc[0]
    on_best = {"gpu": best["gpu"], "hardware": best[["sm_count", "core_mhz"]].to_dict()}
    mapping = dict(setting.split("=") for setting in best["mapping.scale"].split())
    times = [dse.predict("scale.yaml", parameters=each, **on_best)["time_ms"] for each in (mapping, {"block": 64})]
    assert best["time_ms"] == pytest.approx(times[0] + 3 * times[1])
    assert result.reference[["design", "sm_count"]].to_numpy().tolist() == [["a100-pcie", 108], ["t4", 40]]

    trials = result.optuna_study().trials
    first = rows.query("stage == 'search' and trial == 0").set_index("workload")
    assert len(trials) == 200
    assert trials[0].params["scale.block"] == first["block"]["scale"]
    assert trials[0].values[0] == pytest.approx(first["time_ms"]["scale"] + 3 * first["time_ms"]["small"])

    client, runs = runs_of(result)
    kinds = pd.Series([run.data.tags["dse.kind"] for run in runs]).value_counts().to_dict()
    assert kinds == {"sweep": 1, "front": len(result.distinct), "reference": 2, "measured": 2}
    metrics = client.get_run(result.run.run_id).data.metrics
    assert (metrics["time_mean_error_pct"], metrics["power_mean_error_pct"]) == pytest.approx((25, 0), abs=1e-6)
    attached = pd.read_parquet(client.download_artifacts(result.run.run_id, "predictions", str(folder)))
    assert len(attached) == len(rows) == metrics["predictions_cpn"] + metrics["predictions_analytical"]


def test_a_stopped_sweep_resumes_to_the_rows_of_one_that_ran_through_on_other_workers(folder, write_sweep, monkeypatch):
    hardware = {"sm_count": {"min": 20, "max": 120}, "core_mhz": {"min": 900, "max": 1500}}
    file = write_sweep(hardware=hardware, model="auto", search={"trials": 300, "confirm": 4})

    def stop_halfway(task, done, total):
        if task.startswith("search") and done > total / 2:
            with pytest.raises(InputError, match="another sweep is running"):
                dse.sweep(file, out="stopped")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dse.sweep(file, out="stopped", progress=stop_halfway)
    kept = {path: path.stat().st_ino for path in Path("stopped/predictions").iterdir()}
    assert 100 < len(dse.load("stopped")) <= 150
    resumed = dse.sweep(file, out="stopped")
    assert kept == {path: path.stat().st_ino for path in kept}

    monkeypatch.setattr(Workers, "count", 7)
    whole = dse.sweep(file, out="whole")
    pd.testing.assert_frame_equal(dse.load("stopped"), dse.load("whole"), check_exact=True)
    pd.testing.assert_frame_equal(resumed.front, whole.front, check_exact=True)

    runs = len(runs_of(resumed)[1])
    Path(file).write_text(Path(file).read_text() + "# a remark\n")
    assert dse.sweep(file, out="stopped").run == resumed.run
    assert len(runs_of(resumed)[1]) == runs
    (folder / "scale.cu").write_text((folder / "scale.cu").read_text().replace("2 *", "3 *"))
    with pytest.raises(InputError, match=r"\(workload scale changed\)"):
        dse.sweep(file, out="stopped")
    with pytest.raises(InputError, match="the sweep file"):
        dse.sweep(write_sweep(hardware=hardware), out="stopped")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (
            {"model": "cpn", "objectives": "performance_per_watt", "search": {"sampler": "tpe", "trials": 20}},
            "1 design",
        ),
        ({"model": "auto", "objectives": "time_ms"}, "by the cpn model (1 design)"),
        ({"model": "auto", "hardware": {"l2_mib": [1, 2]}, "constraints": "power_w < 1"}, "No design ran"),
        (
            {"model": "auto", "hardware": {"sm_count": 0}, "search": {"sampler": "sobol", "trials": 5}},
            "impossible_design",
        ),
    ],
)
def test_sweeps_at_the_edges_still_report(write_sweep, run_dse, entries, expected):
    file = write_sweep(**{"search": {"sampler": "grid"}} | entries)
    code, out, _ = run_dse("sweep", file)
    assert code == 0 and expected in out
    assert Path(json.loads(run_dse("sweep", file, "--json")[1])["report"]).is_file()


def test_a_sweep_on_a_running_cluster_needs_its_token(write_sweep):
    import ray

    address = ray.get_runtime_context().gcs_address
    command = [sys.executable, "-m", "dse", "sweep", write_sweep(search={"sampler": "grid"}), "--address", address]
    refused = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HOME": str(Path.cwd())})
    assert refused.returncode == 2 and "token" in refused.stderr and "Traceback" not in refused.stderr
    with Workers() as workers:
        ((_, clusters_home),) = workers.run([Path.home])
    token = {"RAY_AUTH_TOKEN_PATH": str(clusters_home / ".ray" / "auth_token")}
    subprocess.run([*command, "--out", "out"], env=os.environ | token, check=True)
    assert dse.load("out")["status"].tolist() == ["ok"] * 3


@pytest.mark.parametrize(
    ("model", "constraints", "hardware", "note"),
    [
        ("auto", ["power_w <= 180"], {"power_limit_w": 180}, "capped at 180 W"),
        ("analytical", ["180 >= power_w and area_mm2 < 500"], {"power_limit_w": 180}, "cannot meet area_mm2 < 500"),
        ("analytical", ["power_w <= 20"], {}, "cannot meet power_w <= 20"),
        ("analytical", ["energy_j / time_ms <= 0.18"], {}, "cannot meet energy_j / time_ms <= 0.18"),
    ],
)
def test_the_real_gpu_is_compared_at_its_best(write_sweep, model, constraints, hardware, note):
    """Blocks of 8 threads are slow enough to stay within 180 W without a cap."""
    blocks = [8, 256]
    file = write_sweep(
        workloads=[{"workload": "scale.yaml", "parameters": {"block": blocks, "items": 1}}],
        hardware={"sm_count": [20, 40], "data_switching": 1.5, "caches": "cold"},
        constraints=constraints,
        model=model,
        search={"sampler": "grid"},
    )
    result = dse.sweep(file, out="out")
    options = {"hardware": hardware | {"data_switching": 1.5}, "model": result.front_model}
    slow, best = (dse.predict("scale.yaml", "a100-pcie", parameters={"block": each}, **options) for each in blocks)
    assert slow["power_w"] < 180
    assert result.reference["time_ms"].tolist() == [pytest.approx(best["time_ms"])]
    assert any(note in each for each in result.notes)
    assert ("breaks" in result.highlights["role"][0]) == ("cannot" in note)


@pytest.fixture
def tasks_in_flight(monkeypatch):
    """The tasks that were unfinished each time that the workers were given more."""
    start, counts = Workers.start, []

    def start_and_count(workers, *arguments):
        counts.append(workers.unfinished)
        start(workers, *arguments)

    monkeypatch.setattr(Workers, "start", start_and_count)
    return counts


def test_steps_that_overlap_give_the_rows_of_steps_in_turn(folder, write_sweep, monkeypatch, tasks_in_flight):
    monkeypatch.setattr("dse.studies.study.ANALYTICAL", replace(ANALYTICAL, batch=16))
    hardware = {"sm_count": {"min": 20, "max": 120}, "core_mhz": {"min": 900, "max": 1500}}
    file = write_sweep(hardware=hardware, model="analytical", search={"sampler": "sobol", "trials": 128})
    dse.sweep(file, out="overlapped")
    assert max(tasks_in_flight) > 0
    tasks_in_flight.clear()
    monkeypatch.setattr("dse.search.explore.MAX_ROWS_AHEAD", 0)
    dse.sweep(file, out="in turn")
    assert max(tasks_in_flight) == 0
    pd.testing.assert_frame_equal(dse.load("overlapped"), dse.load("in turn"), check_exact=True)


def test_generations_on_the_net_overlap_and_give_the_same_rows_on_any_workers_and_resumed(
    write_sweep, monkeypatch, tasks_in_flight
):
    hardware = {"sm_count": {"min": 20, "max": 120}, "core_mhz": {"min": 900, "max": 1500}}
    file = write_sweep(hardware=hardware, model="cpn", search={"trials": 100})
    dse.sweep(file, out="out")
    whole = dse.load("out")
    assert any(tasks_in_flight)
    later = sorted(Path("out/predictions").glob("search-*"))[2:]
    for part in later:
        part.unlink()
    monkeypatch.setattr(Workers, "count", 50)
    dse.sweep(file, out="out")
    assert len(later) == 3
    pd.testing.assert_frame_equal(dse.load("out"), whole, check_exact=True)
