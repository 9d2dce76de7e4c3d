import compileall
import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import dse
from dse.cluster.session import LOCAL_SETTINGS
from dse.offline import QUIET_SETTINGS

# Set before any test imports Ray or MLflow. Start Ray through dse.cluster only: it also stops the metadata probes.
os.environ.update(QUIET_SETTINGS | LOCAL_SETTINGS)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

gc.set_threshold(50_000)  # as in the command line
compileall.compile_dir(Path(dse.__file__).parent, quiet=2)  # or each of hundreds of subprocesses may compile it anew


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("DSE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DSE_DATA does not name the folder of measured data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def without_network():
    """The start of a command line that runs the rest in a network namespace with only loopback."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs unshare, ip, and leave to make a network namespace")
    return prefix


def _fail_if_skipped_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
