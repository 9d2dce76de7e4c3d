"""Runs the commands that the manual shows, without a network, and follows its links."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.manual import PAGES, PATH, ROOT, blocks_of, commands_of, save_examples, shown_output

# tests/cluster runs this page's commands on a cluster.
RUNNABLE = [page for page in PAGES if page.name != "clusters.md" and any(commands_of(page))]
OPEN_AND_CLOSE_UI = """
import signal, subprocess, sys, urllib.request
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as ui:
    try:
        assert urllib.request.urlopen(ui.stdout.readline().partition("#")[0]).status == 200
    finally:
        ui.send_signal(signal.SIGTERM)
"""
EXPORT = """"ID","Kernel Name","Block Size","Grid Size","CC","gpu__time_duration.sum","smsp__inst_executed.sum"
"","","","","","us","inst"
"0","softmax","(256, 1, 1)","(4096, 1, 1)","8.0","50.25","4,000,000"
"1","gemm","(128, 1, 1)","(32, 32, 1)","8.0","800.50","200,000,000"
"""


def as_it_can_run_here(line, folder, data_dir):
    """What needs a GPU, the internet or hours gets as far as it can, and then a stand-in for its result."""
    words = shlex.split(line, comments=True)
    match words:
        case ["pip", "install", *_]:  # .ci/run has done that
            # The README goes on to these tests, or to the built-in study, which tests/api/test_offline.py runs.
            assert re.fullmatch("( dse sweep| pytest .*)?", line.partition("&&")[2])
            return ""
        case ["dse", "ui", *_]:
            return shlex.join(["python", "-c", OPEN_AND_CLOSE_UI, *words])
        case ["dse", "data", *_]:
            return shlex.join([*words, "--from", str(data_dir)])
        case ["dse", "measure", kernel, *_] if not kernel.startswith("opencl/"):
            table = (ROOT / "configs" / "measurements" / "h100-sxm" / f"{kernel}.csv").read_text()
            (folder / f"{kernel}.h100").write_text("".join(table.splitlines(keepends=True)[:5]))
            refused = f"({shlex.join(words)} 2>&1 || true) | grep 'NVIDIA GPU'"
            return f"{refused} && mv {kernel}.h100 {words[words.index('--out') + 1]}"
        case ["ncu", *_]:
            (folder / words[words.index("--log-file") + 1]).write_text(EXPORT)
            return ""
        case ["python", "-m", module, *_] if module.startswith("pipelines."):
            return f"(cd {shlex.quote(str(ROOT))} && python -c 'import {module}')"
    return line


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path, data_dir, without_network):
    save_examples(page, tmp_path)
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    printed = ""
    for line in commands_of(page):
        done = subprocess.run(
            [*without_network, "bash", "-c", as_it_can_run_here(line, tmp_path, data_dir)],
            cwd=tmp_path,
            env=environment | {"PATH": PATH, "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, f"{line}\n{done.stdout}\n{done.stderr}"
        printed += done.stdout
    words = " ".join(printed.split())  # lines wrap at the terminal's width
    assert [line for line in shown_output(page) if " ".join(line.split()) not in words] == [], printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    for language, _, text in blocks_of(page):
        for line in text.splitlines() if not language else ():
            assert not line.startswith(("dse ", "python ")) or "[" in line, line  # brackets mark a synopsis


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```$", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
