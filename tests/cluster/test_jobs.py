"""One Ray cluster of two nodes, a user and a tracking server: four hosts, each with its own network and files."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest

import dse
from dse.cache import cache_root
from dse.files import configs_dir
from dse.models import warm_up
from tests.cluster.machines import ADDRESSES, CLIENT, DASHBOARD, HEAD, TRACKING
from tests.manual import PATH, ROOT, commands_of, save_examples

CUBINS = 4 + 2  # for each value of `items`, and for the measurements' GPU

RUNS = """
import json, sys, tempfile, os, mlflow
client = mlflow.MlflowClient(sys.argv[1])
runs = client.search_runs([client.get_experiment_by_name("gpu-dse").experiment_id])
with tempfile.TemporaryDirectory() as scratch:
    tops = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    client.download_artifacts(tops[0].info.run_id, "", scratch)
    files = {os.path.relpath(f"{top}/{name}", scratch): os.path.getsize(f"{top}/{name}")
             for top, _, names in os.walk(scratch) for name in names}
print(json.dumps({"runs": [[run.info.run_name, run.info.status, run.data.metrics] for run in runs],
                  "tags": [run.data.tags for run in tops], "files": files}))
"""

BROWSE = """
import dse, json, subprocess, sys, urllib.request
subprocess.run(["mount", "--bind", "--read-only", sys.argv[1], sys.argv[1]], check=True)
with dse.ui(sys.argv[1], port=0) as server:
    address, _, page = server.url.partition("#")
    report = urllib.request.urlopen(f"{address}get-artifact?path=report.html&run_uuid={page.split('/')[4]}").read()
print(json.dumps(len(report)))
"""

RECORD = """
import json, os, pathlib, sys, time, mlflow
from dse.tracking import Run, Tracker
pathlib.Path("bare").mkdir(exist_ok=True)
link = Tracker(pathlib.Path("bare")).record(Run(sys.argv[1]), sys.argv[1], time.time())
uri = link.tracking_uri if link.tracking_uri.startswith("sqlite") else os.environ["MLFLOW_TRACKING_URI"]
runs = mlflow.MlflowClient(uri).search_runs([link.experiment_id])
print(json.dumps([link.tracking_uri, sorted(run.info.run_name for run in runs)]))
"""

WHAT_RAY_KNOWS = f"""
import json, ray.job_submission
jobs = ray.job_submission.JobSubmissionClient("{DASHBOARD}").list_jobs()
print(json.dumps([repr(job) for job in jobs]))
"""


def forget(site, *kinds):
    for machine in ("head", "node"):
        for kind in kinds:
            shutil.rmtree(site.root / machine / "cache" / kind, ignore_errors=True)


@pytest.fixture
def cluster(site):
    site.start_ray("head")
    site.start_ray("node")
    yield site
    for gate in [*site.board.glob("head-*"), *site.board.glob("node-*")]:
        gate.unlink()


@pytest.fixture
def cold(cluster):
    """Empties the nodes' caches. Gives the compilations since, by machine and by what was compiled."""
    forget(cluster, "cubins", "profiles", "sass", "inputs")
    log = cluster.board / "compilations"
    log.write_text("")

    def compilations():
        lines = [line.split() for line in log.read_text().splitlines() if not line.startswith("user")]
        return Counter(machine for machine, _ in lines), Counter(code for _, code in lines)

    return compilations


@pytest.fixture
def start_tracking(site):
    """Starts MLflow's server on PostgreSQL, and returns the database's URI."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or pytest.skip("needs Debian's postgresql")
    not_root = ["unshare", "--map-user=1000", "--map-group=1000"]
    database = f"postgresql+psycopg2://ada:{site.password}@{ADDRESSES['tracking']}/postgres"
    if "postgres" not in site.services:
        (site.root / "tracking" / "password").write_text(site.password)
        options = ["--no-sync", "--auth=scram-sha-256", "--username=ada", "--pwfile=password", "--encoding=UTF8"]
        site.run(*not_root, programs / "initdb", *options, "db", machine="tracking")
        (site.root / "tracking" / "db" / "pg_hba.conf").write_text("host all all samenet scram-sha-256")
        options = ["-D", "db", "-F", "-h", ADDRESSES["tracking"], "-k", ""]
        site.serve("postgres", "tracking", [*not_root, programs / "postgres", *options], "ready to accept")

    def start():
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--artifacts-destination", "files"]
        command += ["--host", "0.0.0.0", "--allowed-hosts", TRACKING.removeprefix("http://")]
        settings = {"MLFLOW_BACKEND_STORE_URI": database, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        site.serve("mlflow", "tracking", ["env", "PATH=", *command], "Uvicorn running", settings=settings)
        return database

    return start


def test_a_job_takes_its_inputs_along_and_its_results_come_back(cluster, cold, sweep_file, assert_as_local):
    user, submit = cluster.root / "user", ("submit", sweep_file, "--address", DASHBOARD)
    cluster.close_gate("head-step", f"{cluster.root}/head/dse-results/*/predictions", 5)
    job = cluster.dse(*submit)["job"]
    cluster.held_at("head-step")
    again = cluster.dse(*submit)
    assert (again["job"], again["state"]) == (job, "running") and again["message"].startswith("search")
    assert not cluster.dse("pull", job, "--out", "pulled")["complete"]
    assert cluster.dse("stop", job)["state"] == "stopped"
    shutil.copytree(user / "pulled", user / "half")
    begun = cluster.root / "head" / again["folder"] / "predictions"
    kept = {path: path.stat().st_ino for path in begun.iterdir()}
    assert 0 < len(dse.load(user / "half")) <= len(dse.load(begun.parent)) < len(dse.load(user / "local"))

    cluster.open_gate("head-step")
    second = cluster.dse(*submit)["job"]
    assert "done: " in cluster.dse("logs", second, "--follow")["log"]
    assert cluster.dse("pull", second, "--out", "pulled")["complete"]
    assert kept == {path: path.stat().st_ino for path in kept}
    assert_as_local(user / "pulled")
    by_machine, by_code = cold()
    assert by_machine.keys() == {"head", "node"} and list(by_code.values()) == [1] * CUBINS
    states = {each["job"]: each["state"] for each in cluster.dse("status", "--address", DASHBOARD)["jobs"]}
    assert (states[job], states[second]) == ("stopped", "succeeded")
    assert "holds other results" in cluster.refusal("pull", second, "--out", "local")

    (user / "pulled").rename(user / "moved")
    assert cluster.python(BROWSE, "moved") == (user / "moved" / "report.html").stat().st_size

    # The rows that were pulled halfway resume from here. Ray Client brings the arrays, and finds the cubins.
    forget(cluster, "inputs", "profiles")
    cluster.dse("sweep", sweep_file, "--out", "half", "--address", CLIENT)
    assert_as_local(user / "half")
    assert cold()[1] == by_code


def test_a_sweep_on_a_node_connects_directly(cluster):
    sweep = "{workloads: triad, gpu: t4, model: analytical, hardware: {sm_count: [20, 40]}, search: {trials: 8}}"
    (cluster.root / "head" / "direct.yaml").write_text(sweep)
    assert cluster.dse("sweep", "direct.yaml", "--address", HEAD, machine="head")["front"]


def test_a_job_takes_the_users_mechanism_along(cluster):
    user = cluster.root / "user"
    save_examples(ROOT / "docs" / "mechanisms.md", user)
    warm_up(dse.load_gpu(user / "compressed.yaml"))
    for machine in ("user", "head", "node"):  # or each would compile the net
        shutil.copytree(cache_root() / "nets", cluster.root / machine / "cache" / "nets", dirs_exist_ok=True)
    job = cluster.dse("submit", "ratios.yaml", "--address", DASHBOARD)["job"]
    assert cluster.dse("pull", job, "--wait", "--out", "ratios-there")["state"] == "succeeded"
    rows = dse.load(user / "ratios-there")
    (row,) = rows.query("compression_ratio == 4 and dram_bus_bits == 2560 and model == 'cpn'").to_dict("records")
    settings = ("--set", "compression_ratio=4", "--set", "dram_bus_bits=2560")
    alone = cluster.dse("predict", "triad", "--gpu", "compressed.yaml", *settings)
    assert [row[name] for name in ("time_ms", "power_w")] == pytest.approx([alone["time_ms"], alone["power_w"]])
    best = pd.read_csv(user / "ratios-there" / "front.csv").iloc[0]
    on_its_file = cluster.dse("predict", "triad", "--gpu", f"ratios-there/{best['gpu_file']}")
    assert on_its_file["area_mm2"] == pytest.approx(best["area_mm2"])


def test_a_job_takes_a_capture_along(cluster):
    """It is predicted on another generation, so that the nodes need its PTX and its data."""
    user = cluster.root / "user"
    program = [ROOT / "tests" / "capturing" / "programs" / "loops.cu", "steer"]
    dse.capture(program, "a100-sxm", out=user / "suite" / "steer")
    (user / "suite.yaml").write_text("{workloads: suite/*, gpu: t4, model: analytical, hardware: {sm_count: [2, 40]}}")
    job = cluster.dse("submit", "suite.yaml", "--address", DASHBOARD)["job"]
    assert cluster.dse("pull", job, "--wait", "--out", "suite-there")["state"] == "succeeded"
    row = dse.load(user / "suite-there").query("sm_count == 2 and model == 'analytical'").iloc[0]
    alone = dse.predict(user / "suite" / "steer", "t4", hardware={"sm_count": 2}, model="analytical")
    assert row["time_ms"] == pytest.approx(alone.time_ms)


def test_a_job_takes_compiled_triton_code_along_and_runs_no_python_file(cluster):
    """No machine but the user's can import Triton (see probes.py), or sees the file. Its index array steers it."""
    user = cluster.root / "user"
    shutil.copy(ROOT / "tests" / "workloads" / "triton" / "kernels.py", user)
    entry = {"workload": "kernels.py:gather", "parameters": {"stride": [1, 64]}}
    (user / "tune.yaml").write_text(json.dumps({"workloads": [entry], "gpu": ["a40", "l4"], "model": "analytical"}))
    job = cluster.dse("submit", "tune.yaml", "--address", DASHBOARD)["job"]
    assert cluster.dse("pull", job, "--wait", "--out", "tuned")["state"] == "succeeded"
    rows = dse.load(user / "tuned").drop_duplicates(["gpu", "stride", "BLOCK"])
    assert len(rows) == 8 and (rows["status"] == "ok").all()
    row = rows.query("gpu == 'l4' and stride == 64 and BLOCK == 256").iloc[0]
    alone = dse.predict(f"{user}/kernels.py:gather", "l4", parameters={"stride": 64, "BLOCK": 256}, model="analytical")
    assert row["time_ms"] == pytest.approx(alone.time_ms)


def test_the_commands_of_the_manual(cluster, start_tracking):
    """All but those that start Ray and MLflow, as the fixtures do, the UI, and one that must be typed on a node."""
    start_tracking()
    page, user = ROOT / "docs" / "clusters.md", cluster.root / "user"
    save_examples(page, user)
    sweep = "{workloads: études/kernels/gather.yaml, gpu: t4, model: analytical, search: {trials: 20}}"
    (user / "my-sweep.yaml").write_text(sweep)
    addresses = {"http://head:8265": DASHBOARD, "ray://head:10001": CLIENT, "http://tracking:5000": TRACKING}
    lines = [line for line in commands_of(page) if re.search(r"\bdse\b", line) and not re.match("dse ui|.*:6379", line)]
    script = re.sub("|".join(addresses), lambda found: addresses[found[0]], "\n".join(lines))
    out, _ = cluster.run("bash", "-ec", script, settings={"PATH": PATH, "MLFLOW_EXPERIMENT_NAME": "manual"})
    for job in cluster.dse("status", "--address", DASHBOARD)["jobs"]:
        cluster.dse("logs", job["job"], "--follow")  # so that none outlives this test
    assert "succeeded" in out or "running" in out
    assert (dse.load(user / "run1")["status"] == "ok").all()


@contextmanager
def node_holding_a_task(cluster, rows, until_files):
    """Lets the waiting driver go on. The head's worker is held meanwhile, or it might take all of these short tasks."""
    cluster.held_at("head-step")
    for gate in ("head-task", "node-task"):
        cluster.close_gate(gate)
    cluster.close_gate("head-step", rows, until_files)
    cluster.held_at("node-task")
    yield
    cluster.open_gate("head-task")


def test_a_job_survives_a_worker_a_partition_a_node_its_driver_and_the_tracking_server(
    cluster, cold, start_tracking, sweep_file, assert_as_local
):
    start_tracking()
    rows = cluster.root / "head" / "troubled" / "predictions"
    with_password = {"MLFLOW_TRACKING_URI": TRACKING.replace("//", f"//ada:{cluster.password}@")}
    submit = ("submit", sweep_file, "--address", DASHBOARD, "--out", "troubled")
    cluster.close_gate("node-compile")
    cluster.close_gate("head-step", rows, 1)
    job = cluster.dse(*submit, settings=with_password)["job"]

    cluster.held_at("node-compile").kill()  # for whose cubin others may wait
    cluster.open_gate("node-compile")

    with node_holding_a_task(cluster, rows, until_files=3), cluster.cut_off("node"):
        cluster.open_gate("node-task")  # its task ends, and the result must wait for the network
        time.sleep(3)

    with node_holding_a_task(cluster, rows, until_files=6):
        cluster.kill("node")

    driver = cluster.held_at("head-step")
    assert "another sweep is running" in cluster.refusal("submit", "--address", DASHBOARD, "--out", "troubled")
    cluster.close_gate("head-attach")
    driver.kill()
    cluster.open_gate("head-step")

    cluster.held_at("head-attach")  # the server has half a run
    commands = repr([each.as_dict(["cmdline"]) for each in psutil.Process(cluster.services["head"].pid).children(True)])
    cluster.kill("mlflow")
    cluster.open_gate("head-attach")
    log = cluster.dse("logs", job, "--follow")["log"]
    assert "ended by signal 9; resuming" in log and f"MLflow at {TRACKING} did not take the run" in log

    start_tracking()
    assert cluster.dse("pull", job, "--wait", "--out", "troubled", settings=with_password)["state"] == "succeeded"
    assert_as_local(cluster.root / "user" / "troubled")
    assert list(cold()[1].values()) == [1] * CUBINS
    on_server = cluster.python(RUNS, TRACKING)
    in_folder = cluster.python(RUNS, "sqlite:///troubled/mlflow.db")
    assert on_server == in_folder and len(on_server["runs"]) > 3
    (tags,) = on_server["tags"]
    inputs = json.loads((rows.parent / "sweep.json").read_text())["inputs"]
    assert tags["input.workload gather"] == inputs["workload gather"] and tags["version.gpu-dse"] == dse.__version__
    assert on_server["files"].keys() >= {"sweep.yaml", "report.html", "predictions/all.parquet"}

    last = cluster.dse("logs", cluster.dse(*submit, settings=with_password)["job"], "--follow")["log"]
    assert last.strip().endswith(TRACKING) and cluster.python(RUNS, TRACKING) == on_server

    cluster.python(WHAT_RAY_KNOWS)
    for secret in (cluster.token, cluster.password):
        found = subprocess.check_output(["grep", "-rlF", "-D", "skip", secret, cluster.root], text=True)
        assert {Path(name).name for name in found.splitlines()} in ({"auth_token"}, {"password"})
        assert secret not in commands


def test_runs_go_straight_to_postgresql_or_wait_until_it_is_back(site, start_tracking):
    settings = {"MLFLOW_TRACKING_URI": start_tracking(), "MLFLOW_EXPERIMENT_NAME": "bare"}
    wrong = settings | {"MLFLOW_TRACKING_URI": settings["MLFLOW_TRACKING_URI"].replace(site.password, "s3/cr3t")}
    out, errors = site.run(sys.executable, "-c", RECORD, "first", settings=wrong)
    assert json.loads(out) == [f"sqlite:///{site.root}/user/bare/mlflow.db", ["first"]]
    assert "password authentication failed" in errors and "cr3t" not in errors
    shown, names = site.python(RECORD, "second", settings=settings)
    assert (shown, names) == (f"postgresql+psycopg2://{ADDRESSES['tracking']}/postgres", ["first", "second"])


def test_a_cluster_needs_the_token_and_the_same_code(cluster, sweep_file, tmp_path):
    for address in (("status", "--address", DASHBOARD), ("sweep", sweep_file, "--out", "no", "--address", HEAD)):
        assert "token" in cluster.refusal(*address, settings={"RAY_AUTH_TOKEN": "0" * 64})
    assert "knows no job" in cluster.refusal("status", "dse-none", "--address", DASHBOARD)

    package = Path(dse.__file__).parent
    shutil.copytree(package, tmp_path / "dse", ignore=shutil.ignore_patterns("*.nb?"))
    (tmp_path / "configs").symlink_to(configs_dir())
    (tmp_path / "dse" / "patch.py").touch()
    refusal = cluster.refusal("submit", sweep_file, "--address", DASHBOARD, settings={"PYTHONPATH": str(tmp_path)})
    assert refusal.count(f"gpu-dse {dse.__version__} (code ") == 2

    cluster.kill("node")
    cluster.start_ray("node", hidden=[package / "cluster"])
    refusal = cluster.refusal("sweep", sweep_file, "--out", "no", "--address", CLIENT)
    cluster.kill("node")
    assert "has no working gpu-dse" in refusal
