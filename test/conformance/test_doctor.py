import ctypes
import json

import pytest
from cards import with_facts
from harness import BINARY

WORKING = {
    "driver_library": "/usr/lib/libcuda.so.580.1",
    "cuda_driver_version": "13.0",
    "cuda_runtime_version": "13.0",
    "kernel_module_loaded": True,
    "kernel_module_version": "575.2",
    "uvm_device": True,
    "pci_cards": 1,
    "nvml_cards": 1,
}
NOTHING = {"driver_library": None, "kernel_module_loaded": False, "pci_cards": 0, "nvml_cards": None}


def checks(report, gpu=0):
    return {row["check"]: row for row in report["checks"] if row["gpu"] in (None, gpu)}


def having(report, status, gpu=0):
    return {name for name, row in checks(report, gpu).items() if row["status"] == status}


@pytest.mark.parametrize(
    ("status", "facts", "cause", "words"),
    [
        (35, NOTHING, "no_library", "--gpus all"),
        (35, {"driver_library": None}, "no_library", "--nv"),
        (35, {"cuda_driver_version": "12.4"}, "old_driver", "580"),
        (35, {"cuda_driver_version": "0.0"}, "broken_library", "Reinstall"),
        (34, {"driver_library": "/opt/stubs/libcuda.so"}, "stub_library", "/opt/stubs"),
        (100, {"visible_devices": "7"}, "hidden", "'7'"),
        (100, {"mig_cards": 1}, "no_mig_instance", "MIG"),
        (
            100,
            {"kernel_module_loaded": False, "pci_driver": "nouveau", "visible_devices": "0"},
            "no_module",
            "nouveau holds",
        ),
        (35, NOTHING | {"pci_cards": 1}, "no_module", "Secure Boot"),
        (100, NOTHING | {"driver_library": "/usr/lib/libcuda.so.1"}, "no_card", "GPU node"),
        (100, {"nvml_cards": 0, "visible_devices": "0"}, "no_access", "/dev/nvidia"),
        (100, {"wsl": True}, "wsl_driver", "Windows"),
        (
            35,
            {"wsl": True, "driver_library": "/usr/lib/wsl/lib/libcuda.so", "cuda_driver_version": "12.0"},
            "old_driver",
            "12.0",
        ),
        (802, {}, "no_fabric", "fabric manager"),
        (803, {}, "version_mismatch", "575.2. Reboot"),
        (804, {"driver_library": "/usr/local/cuda/compat/libcuda.so.1"}, "compat_library", "LD_LIBRARY_PATH"),
        (999, {"uvm_device": False}, "no_uvm", "nvidia-uvm is missing"),
        (999, {}, "no_uvm", "suspend"),
        (46, {"holders": "process 77 train"}, "exclusive", "process 77 train"),
        (2, {}, "no_memory", "ulimit"),
        (209, {"architectures": "90"}, "no_code", "architectures 90"),
        (222, {}, "no_code", "update the driver"),
        (3, {"cuda_error": "initialization error"}, "other", "initialization error"),
    ],
)
def test_why_cuda_does_not_start(rig, status, facts, cause, words):
    report = with_facts(rig, WORKING | facts | {"cuda_status": status, "device_count": 0}).json("doctor", code=4)
    driver = checks(report)["driver"]
    assert (report["status"], driver["status"], driver["cause"]) == ("no usable GPU", "failed", cause)
    assert words in f"{driver['detail']} {driver['remedy']}"
    assert not having(report, "passed")


def test_a_healthy_card(card):
    report = card.json("doctor", "--device", 0, "--min-bandwidth", 0.001)
    assert report["status"] == "healthy"
    assert having(report, "passed") >= {"driver", "gpus", "start", "kernel", "round_trip"}
    assert "Result: healthy" in card.run("doctor").stdout.decode()


@pytest.mark.gpu
def test_the_real_driver_is_named_and_no_check_is_skipped(gpukit):
    with open("/proc/self/maps") as maps:
        ctypes.CDLL("libcuda.so.1")
        loaded = next(line.split()[-1] for line in maps if "/libcuda.so" in line)
    report = gpukit.json("doctor")
    assert report["machine"]["driver_library"] == loaded
    assert all(library["path"] for library in report["machine"]["libraries"] if library["name"] == "NVML")
    assert not having(report, "skipped")


@pytest.mark.parametrize(
    ("facts", "check", "status"),
    [
        ({}, "ecc", "passed"),
        ({"uncorrected_ecc_errors": 2}, "ecc", "failed"),
        ({"uncorrected_ecc_errors": None}, "ecc", "skipped"),
        ({"ecc_enabled": False}, "ecc", "skipped"),
        ({"remapping_pending": True}, "remapping", "failed"),
        ({"remapping_failed": True}, "remapping", "failed"),
        ({"remapping_pending": None}, "remapping", "skipped"),
        ({"thermal_slowdown": True}, "slowdown", "failed"),
        ({"power_brake": True}, "slowdown", "failed"),
        ({"hardware_slowdown": True}, "slowdown", "warning"),
        ({"thermal_regulation": True}, "slowdown", "warning"),
        ({"hardware_slowdown": None}, "slowdown", "skipped"),
        ({}, "link", "passed"),
        ({"pcie_width": 4}, "link", "warning"),
        ({"pcie_generation": 1}, "link", "warning"),
        ({"pcie_generation": None}, "link", "skipped"),
        ({"pcie_width": 4000, "pcie_max_width": 4000}, "bandwidth", "warning"),
    ],
)
def test_verdicts(rig, facts, check, status):
    report = with_facts(rig, devices=1, **facts).json("doctor", code=3 if status == "failed" else 0)
    assert checks(report)[check]["status"] == status
    assert bool(checks(report)[check]["remedy"]) == (status in ("failed", "warning"))


def test_replays_during_the_copies_are_a_warning(rig):
    assert "sent again" in checks(with_facts(rig, fault="replays", devices=1).json("doctor"))["link"]["detail"]


def test_quiet_leaves_the_exit_code_and_the_error(rig):
    rig = with_facts(rig)
    assert rig.run("doctor", "--quiet").stdout == b""
    rig.fails(3, "doctor", "-q", "--expect-gpus", 9, saying="unhealthy")
    rig.fails(2, "doctor", "--loud", saying=r"no option --loud. See gpukit doctor --help\.$")


def test_a_job_prologue(rig):
    two = with_facts(rig)
    two.run("doctor", "--expect-gpus", 2)
    assert having(two.json("doctor", "--expect-gpus", 4, code=3), "failed") == {"gpus"}
    assert having(two.json("doctor", "--min-bandwidth", 1e6, code=3), "failed") == {"bandwidth"}
    two.fails(4, "doctor", "--device", 5, saying="no GPU '5'")


def test_faults_in_the_card(rig):
    report = with_facts(rig, fault="copy", devices=1).json("doctor", code=3)
    assert having(report, "failed") >= {"round_trip", "bandwidth"}
    report = with_facts(rig, fault="bit", devices=1).alone(RIG_MEMORY="300M").json("doctor", "--stress", 0.1, code=3)
    assert having(report, "failed") >= {"kernel", "memory_test"}
    assert "round_trip" in having(report, "passed")


def test_one_card_that_does_not_start_leaves_the_others_checked(rig):
    report = with_facts(rig, fault="start").json("doctor", code=3)
    assert having(report, "failed") == {"start"}
    assert having(report, "skipped") >= {"kernel", "round_trip", "link", "bandwidth"}
    assert "kernel" in having(report, "passed", gpu=1)
    with_facts(rig, fault="start", devices=1).run("doctor", code=4)


@pytest.mark.parametrize(("fault", "words"), [("hang", "within 2 s, at: kernel on GPU 0"), ("crash", "crashed")])
def test_a_driver_that_hangs_or_crashes(rig, fault, words):
    report = with_facts(rig, fault=fault).json("doctor", "--timeout", 2, code=3)
    assert words in checks(report)["response"]["detail"]
    assert "kernel" in having(report, "skipped")


def test_under_warm_it_examines_its_own_process(rig):
    done = with_facts(rig).run(
        "warm", "--", "env", "RIG_FAULT=start", BINARY.with_name("gpukit-rig"), "doctor", "--json", code=3
    )
    assert having(json.loads(done.stdout), "failed") == {"start"}


@pytest.mark.parametrize(
    ("facts", "saying"),
    [
        ({}, None),
        ({"ecc_enabled": False}, "'ecc' was skipped on GPU 0"),
        ({"ecc_enabled": False, "hardware_slowdown": True}, "'slowdown' gave a warning on GPU 0"),
        ({"uncorrected_ecc_errors": 2, "hardware_slowdown": True}, "'ecc' failed on GPU 0"),
    ],
)
def test_strict_names_the_worst_check_that_did_not_pass(rig, facts, saying):
    narrow = {"pcie_width": 0.001, "pcie_max_width": 0.001}  # so that the fake card fills its link on any host
    machine = with_facts(rig, WORKING | {"nvml_path": "/fake/nvml.so"}, devices=1, **narrow, **facts)
    report = machine.json("doctor", "--strict", code=3 if saying else 0)
    assert saying in report["error"]["message"] if saying else report["status"] == "healthy"
