"""devinfo and bench, and what happens without a GPU."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cards import with_facts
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
    assert re.search(cause, gpukit.alone(CUDA_VISIBLE_DEVICES="").run("doctor", code=4).stdout.decode())


@pytest.mark.skipif(cpu_only or not STUB.exists(), reason="needs the toolkit's stub library")
def test_the_stub_library_is_named(gpukit):
    (gpukit.folder / "libcuda.so.1").symlink_to(STUB)
    gpukit.alone(LD_LIBRARY_PATH=str(gpukit.folder)).fails(4, "devinfo", saying="stub")
    report = gpukit.alone(LD_LIBRARY_PATH=str(gpukit.folder)).json("doctor", code=4)
    assert (report["checks"][0]["cause"], report["machine"]["driver_library"]) == ("stub_library", str(STUB.resolve()))


@pytest.mark.gpu
def test_devinfo_agrees_with_nvidia_smi(gpukit):
    device = gpukit.json("devinfo")["devices"][0]
    fields = {
        "name": "name",
        "compute_cap": "compute_capability",
        "pci.bus_id": "pci_bus_id",
        "index": "nvidia_smi_index",
        "driver_version": "driver_release",
        "pcie.link.gen.max": "pcie_max_generation",
        "pcie.link.width.max": "pcie_max_width",
        "pcie.link.width.current": "pcie_width",
        "clocks.max.mem": "memory_clock_mhz",
        "clocks.max.sm": "clock_mhz",
        "ecc.mode.current": "ecc_enabled",
        "mig.mode.current": "mig",
        "compute_mode": "compute_mode",
    }
    profile = os.environ.get("GPUKIT_CARD_PROFILE")
    if profile:
        del fields["compute_cap"]
    query = ["nvidia-smi", "-i", device["uuid"], f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    told = subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip().split(", ")
    for field, theirs in zip(fields.values(), told, strict=True):
        ours = device[field]
        if "N/A" in theirs:
            assert not ours, field
        elif isinstance(ours, bool):
            assert theirs == ["Disabled", "Enabled"][ours], field
        else:
            assert ours.lower() == theirs.lower() if isinstance(ours, str) else ours == float(theirs), field
    name = device["name"]
    assert 0 < device["free_memory_bytes"] <= device["total_memory_bytes"]
    assert gpukit.run("devinfo", "--device", "0", "--query", "name,warp_size").stdout.decode() == f"{name},32\n"
    as_slice = [] if device["mig"] else [device["uuid"].replace("GPU", "MIG")]  # a whole card has the same digits
    for selector in (device["uuid"], device["uuid"][:12], device["pci_bus_id"], *as_slice):
        report = gpukit.json("transpose", random((2, 2)), "--backend", "gpu", "--device", selector)
        assert report["device"] == (f"{name} as {profile}" if profile else name)
    gpukit.fails(4, "transpose", random((2, 2)), "--backend", "gpu", "--device", "99", saying="no GPU '99'")


def test_devinfo_starts_no_card_and_shows_every_field(rig):
    h100 = with_facts(rig)
    devices = h100.json("devinfo")["devices"]
    assert [device["index"] for device in devices] == [0, 1]
    # From NVIDIA's data sheet
    peaks = {"cores": 16896, "peak_memory_gb_per_s": 3350, "peak_fp32_gflops": 67000, "peak_fp64_gflops": 33500}
    assert {name: devices[0][name] for name in peaks} == pytest.approx(peaks, rel=0.005)
    assert devices[0]["peak_pcie_gb_per_s"] == 63
    page = h100.run("devinfo", "--device", 1).stdout.decode()
    assert sorted(re.findall(r"^  (\S+)", page, re.MULTILINE)) == sorted(devices[1])
    assert h100.run("devinfo", "--query", "index,compute_capability").stdout == b"0,9.0\n1,9.0\n"
    h100.fails(2, "devinfo", "--query", "colour", saying="no field")
    assert not rig.files()


@pytest.mark.parametrize(
    ("change", "unknown"),
    [
        ({"mig": True}, "peak_memory_gb_per_s"),
        ({"integrated": True}, "peak_pcie_gb_per_s"),
        ({"compute_capability": "14.0"}, "cores"),
        ({"memory_clock_mhz": None}, "peak_memory_gb_per_s"),
        ({"pcie_max_generation": None}, "peak_pcie_gb_per_s"),
    ],
)
def test_what_cannot_be_known_is_null(rig, change, unknown):
    assert with_facts(rig, **change).json("devinfo")["devices"][0][unknown] is None


def test_bench_checks_and_times_every_variant(card):
    commands = card.json("bench", "--sizes", 1, "--repeat", 1)["commands"]
    assert len(commands) == 38
    for command in commands:
        listed = card.run(command["command"], "--help").stdout.decode()
        assert len(command["runs"] + command["passed_over"]) == sum(
            listed.count(f"  {backend}: ") for backend in ("kernel", "library", "cpu")
        )
        assert all(run["compute_ms"] > 0 and run["error"] is not None for run in command["runs"])


def test_bench_compares_with_the_cpu_and_the_ceiling(rig):
    report = with_facts(rig).json("bench", "transpose", "scan", "--sizes", 2, "--repeat", 1, "--plot", "p.svg")
    on_cpu, on_card = report["commands"][0]["runs"][:2]
    assert on_card["speedup"] == pytest.approx(on_cpu["compute_ms"] / on_card["compute_ms"])
    assert on_card["share_of_ceiling"] == pytest.approx(2 * 4 * 128**2 / on_card["compute_ms"] / 1e6 / 3352, rel=0.01)
    assert on_cpu["share_of_ceiling"] is None
    assert on_card["startup_ms"] >= report["gpu_startup_ms"] > 0
    assert len([key for key in report["commands"][0] if key.startswith("gpu_wins")]) == 3
    assert len(ElementTree.parse(rig.folder / "p.svg").findall(".//{*}polyline")) == 4
