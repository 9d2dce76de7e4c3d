import os

import pytest

import dse
from dse.errors import InputError
from dse.files import configs_dir, field_name, read_yaml
from dse.hardware import Gpu
from dse.hardware.device_catalogue import device_names, load_device
from dse.hardware.node import SHARED_MEMORY, load_node


def test_every_figure_has_a_listed_source_or_is_an_estimate():
    listed = read_yaml(configs_dir() / "devices" / "reference" / "sources.yaml")
    for device in map(load_device, device_names()):
        assert all(
            field_name(device.sources[name]) in map(field_name, listed) or device.sources[name].startswith("estimate: ")
            for name in device.figures()
        )


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Intel(R) Xeon(R) Gold 5120 CPU @ 2.20GHz", "xeon-gold-5120"),
        ("AMD EPYC 7402 24-Core Processor", "epyc-7402"),
        ("i7-6700K", "core-i7-6700k"),
        ("gtx1080ti", "gtx-1080-ti"),
        ("NVIDIA GeForce RTX 3090", "rtx-3090"),
        ("MI210", "instinct-mi210"),
    ],
)
def test_names_as_people_write_them(typed, name):
    assert load_device(typed).name == name


@pytest.mark.parametrize(("typed", "hint"), [("epyc-7404", "did you mean 'epyc-7402'"), ("a100", "a100-pcie or")])
def test_an_unknown_name_gets_a_hint(typed, hint):
    with pytest.raises(InputError, match=hint):
        load_device(typed)


def test_files_extend_cpus_and_gpus(tmp_path):
    (tmp_path / "two.yaml").write_text("extends: EPYC 7763\ncores: 128\n")
    (tmp_path / "big.yaml").write_text("extends: a100-pcie\nsm_count: 160\n")
    (tmp_path / "slip.yaml").write_text("extends: generic-cpu\ncore_ghz: 3\n")
    two, big = load_device("two.yaml", tmp_path), load_device("big.yaml", tmp_path)
    assert (two.name, two.cores, two.l3_mib) == ("two", 128, 256)
    assert isinstance(big, Gpu)
    with pytest.raises(InputError, match="did you mean 'core_mhz'"):
        load_device("slip.yaml", tmp_path)


def test_the_local_cpu_has_the_threads_that_we_may_use():
    (local,) = dse.devices("local")
    assert local["cores"] <= len(os.sched_getaffinity(0)) <= 2 * local["cores"] * local["threads_per_core"]
    assert local["sources"]["cores"] == "reported by Linux"


def test_a_clock_that_linux_does_not_know_is_measured_and_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("DSE_CACHE", str(tmp_path))
    monkeypatch.setattr("dse.hardware.device_catalogue.host_cpu", lambda: ("A virtual CPU", {"cores": 2}))
    first = load_device("local")
    assert first.sources["core_mhz"] == "measured once"
    monkeypatch.delattr("dse.hardware.host_clock.measured_mhz")
    assert load_device("local").core_mhz == first.core_mhz


def test_a_file_that_extends_the_local_cpu_is_told_how_to(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: local")
    with pytest.raises(InputError, match="--calibrate"):
        load_device("mine.yaml", tmp_path)


def test_a_node_and_its_links(tmp_path):
    (tmp_path / "node.yaml").write_text(
        "devices:\n  host: epyc-7402\n  gpu: {device: t4, count: 2, pcie: 3, lanes: 4}\n  big: a100-pcie\n"
    )
    host, first, second, big = load_node(tmp_path / "node.yaml").slots
    assert (host.link, first.name, second.name) == (SHARED_MEMORY, "gpu.0", "gpu.1")
    assert 3 < first.link.gb_per_s < 3.94  # four lanes at 8 GT/s
    assert big.link.gb_per_s == pytest.approx(8 * first.link.gb_per_s, rel=0.01)
