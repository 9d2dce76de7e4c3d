"""What a type checker, and so an editor, sees of the package."""

from mypy import api

from tests.manual import ROOT

PROGRAM = """
import dse
gpu: dse.Gpu = dse.load_gpu("t4").with_fields({"sm_count": 20})
time_ms: float = dse.predict(dse.load_workload("triad"), gpu).time_ms
wrong: str = dse.predict("triad", gpu).time_ms
dse.predict("triad", gpu, modle="cpn")
dse.perdict("triad", gpu)
"""
# Reading the libraries would take most of a minute.
SETTINGS = """
[mypy]
follow_imports = skip
[mypy-dse.*]
follow_imports = silent
"""


def test_mypy_finds_the_slips_in_a_users_program(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    (tmp_path / "mypy.ini").write_text(SETTINGS)
    report, _, _ = api.run([f"--config-file={tmp_path}/mypy.ini", f"--cache-dir={tmp_path}", "-c", PROGRAM])
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["5", "6", "7"], report
