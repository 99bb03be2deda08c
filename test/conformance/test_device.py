"""devinfo, bandwidth and bench, and what happens without a GPU."""

import csv
import io
import subprocess
from pathlib import Path

import pytest
from harness import gpu_problem, help_of, random

NEEDS_A_GPU = [
    ["devinfo"],
    ["bandwidth"],
    ["transpose", random((2, 2)), "--backend", "gpu"],
    ["transpose", random((2, 2)), "--variant", "tiled"],
]
STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
cpu_only = "CPU only" in help_of("--version")


@pytest.mark.parametrize("arguments", NEEDS_A_GPU)
def test_no_gpu_exits_4_with_the_real_cause(gpukit, arguments):
    if cpu_only:
        cause = "built without CUDA"
    elif (
        "libcuda.so.1"
        not in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
        and gpu_problem()
    ):
        cause = "libcuda.so.1, is not installed"
    else:
        cause = "CUDA_VISIBLE_DEVICES is ''" if not gpu_problem() else "no usable GPU"
    gpukit.alone(CUDA_VISIBLE_DEVICES="").fails(4, *arguments, saying=cause)


@pytest.mark.skipif(cpu_only or not STUB.exists(), reason="needs the toolkit's stub library")
def test_the_stub_library_is_named(gpukit):
    (gpukit.folder / "libcuda.so.1").symlink_to(STUB)
    gpukit.alone(LD_LIBRARY_PATH=str(gpukit.folder)).fails(4, "devinfo", saying="stub")


@pytest.mark.gpu
def test_devinfo_agrees_with_nvidia_smi(gpukit):
    device = gpukit.json("devinfo")["devices"][0]
    query = [
        "nvidia-smi",
        "-i",
        device["uuid"],
        "--query-gpu=name,compute_cap,pci.bus_id,clocks.max.mem",
        "--format=csv,noheader,nounits",
    ]
    name, capability, bus, memory_clock = (
        subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip().split(", ")
    )
    assert (device["name"], device["compute_capability"], device["pci_bus_id"]) == (name, capability, bus)
    assert device["memory_clock_mhz"] == float(memory_clock)
    assert gpukit.run("devinfo", "--device", "0", "--query", "name,warp_size").stdout.decode() == f"{name},32\n"
    gpukit.fails(2, "devinfo", "--query", "colour", saying="no field")
    for selector in (device["uuid"], device["uuid"][:12], bus):
        assert gpukit.json("transpose", random((2, 2)), "--backend", "gpu", "--device", selector)["device"] == name
    gpukit.fails(4, "transpose", random((2, 2)), "--backend", "gpu", "--device", "99", saying="no GPU '99'")


def test_bandwidth(card):
    rows = card.json("bandwidth", "--direction", "h2d,d2h,d2d,bidir", "--bytes", "3M")["measurements"]
    assert [(row["direction"], row["bytes"]) for row in rows] == [
        (name, 3 << 20) for name in ("h2d", "d2h", "d2d", "bidir")
    ]
    assert all(0 < row["lowest"] <= row["gb_per_s"] <= row["highest"] for row in rows)
    table = card.run(
        "bandwidth", "--direction", "d2h", "--memory", "pageable", "--bytes", "10K", "--sweep", "--csv"
    ).stdout.decode()
    assert [(row["memory"], row["bytes"]) for row in csv.DictReader(io.StringIO(table))] == [
        ("pageable", size) for size in ("1024", "4096", "10240")
    ]


def test_bench_checks_and_times_every_variant(card):
    commands = card.json("bench", "--sizes", 1, "--repeat", 1)["commands"]
    assert len(commands) == 13
    for command in commands:
        listed = card.run(command["command"], "--help").stdout.decode()
        assert len(command["runs"]) == sum(listed.count(f"  {backend}: ") for backend in ("kernel", "library", "cpu"))
        assert all(run["compute_ms"] > 0 and run["error"] is not None for run in command["runs"])
