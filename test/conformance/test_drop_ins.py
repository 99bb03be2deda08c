"""deviceQuery and bandwidthTest, read as the scripts that use them do."""

import re

import pytest
from cards import with_facts
from harness import Tool


def linked(tool, name):
    (tool.folder / name).symlink_to(tool.binary)
    return Tool(tool.folder, tool.folder / name, **tool.environment)


def lines_of(done):
    return done.stdout.decode().split("\n")


def line_with(lines, words):
    return next(line for line in lines if words in line)


def test_device_query_by_columns_and_words(rig):
    tool = linked(with_facts(rig, peer_access=[0]), "deviceQuery")
    lines = lines_of(tool.run("-noprompt"))
    assert lines[:7] == [
        f"{tool.binary} Starting...",
        "",
        " CUDA Device Query (Runtime API) version (CUDART static linking)",
        "",
        "Detected 2 CUDA Capable device(s)",
        "",
        'Device 0: "NVIDIA H100 80GB HBM3"',
    ]
    assert line_with(lines, "Capability")[49:] == "9.0"
    assert line_with(lines, "Runtime Version")[49:] == "13.0 / 13.0"
    assert line_with(lines, "Multiprocessors") == "  (132) Multiprocessors, (128) CUDA Cores/MP:    16896 CUDA Cores"
    megabytes, _, size, _ = line_with(lines, "global memory").split()[5:]
    assert int(megabytes) == round(int(size[1:]) / 2**20) > 80000
    assert line_with(lines, "Max Clock")[49:] == "1980 MHz (1.98 GHz)"
    assert line_with(lines, "Memory Clock")[49:] == "2619 Mhz"
    assert line_with(lines, "thread block") == "  Max dimension size of a thread block (x,y,z): (1024, 1024, 64)"
    assert line_with(lines, "Layered 2D")[49:] == "2D=(32768, 32768), 2048 layers"
    assert line_with(lines, "ECC")[49:] == "Enabled"
    page = lines[7 : lines.index("  Compute Mode:")]
    assert len(page) == 33
    assert all(line[48] == " " != line[49] for line in page if "Max dimension" not in line)
    name = "NVIDIA H100 80GB HBM3"
    assert lines[-7:] == [
        "     < Default (multiple host threads can use ::cudaSetDevice() with device simultaneously) >",
        f"> Peer access from {name} (GPU0) -> {name} (GPU1) : No",
        f"> Peer access from {name} (GPU1) -> {name} (GPU0) : Yes",
        "",
        "deviceQuery, CUDA Driver = CUDART, CUDA Driver Version = 13.0, CUDA Runtime Version = 13.0, NumDevs = 2",
        "Result = PASS",
        "",
    ]
    assert not re.search("802|error", "\n".join(lines[1:]), re.IGNORECASE)


def test_device_query_of_other_cards(rig):
    facts = {"multiprocessors": 40, "compute_capability": "7.5", "multi_device_cooperative_launch": True}
    text = with_facts(rig, devices=1, memory_clock_mhz=None, **facts).run("deviceQuery").stdout.decode()
    assert "  (040) Multiprocessors, (064) CUDA Cores/MP:    2560 CUDA Cores\n" in text
    assert "  Supports MultiDevice Co-op Kernel Launch:      Yes\n" in text
    assert " 0 Mhz" in text
    assert "Peer" not in text


@pytest.mark.parametrize("name", ["deviceQuery", "bandwidthTest"])
def test_a_failure_to_start(rig, gpukit, name):
    done = with_facts(rig, {"cuda_status": 802, "cuda_error": "system not yet initialized"}, devices=0).run(
        name, code=1
    )
    assert lines_of(done)[-4:] == [
        "cudaGetDeviceCount returned 802",
        "-> system not yet initialized",
        "Result = FAIL",
        "",
    ]
    assert lines_of(linked(gpukit.alone(CUDA_VISIBLE_DEVICES=""), name).run(code=1))[-2] == "Result = FAIL"


@pytest.mark.gpu
def test_device_query_of_the_real_card(gpukit):
    lines = lines_of(linked(gpukit, "deviceQuery").run())
    assert line_with(lines, "Capability")[49:] == gpukit.json("devinfo")["devices"][0]["compute_capability"]
    assert lines[-2] == "Result = PASS"


@pytest.mark.slow
def test_bandwidth_test_quick(card):
    text = linked(card, "bandwidthTest").run().stdout.decode()
    tables = "".join(
        rf" {title} Bandwidth, 1 Device\(s\)\n PINNED Memory Transfers\n"
        r"   Transfer Size \(Bytes\)\tBandwidth\(GB/s\)\n   32000000\t\t\t\d+\.\d\n\n"
        for title in ("Host to Device", "Device to Host", "Device to Device")
    )
    head = r"\[CUDA Bandwidth Test\] - Starting\.\.\.\nRunning on\.\.\.\n\n Device 0: .*\n Quick Mode\n\n"
    assert re.fullmatch(f"{head}{tables}Result = PASS\n", text)


@pytest.mark.parametrize(
    ("options", "tags"),
    [
        ("memory=pageable", ["H2D-Paged", "D2H-Paged", "D2D"]),
        ("-dtod ---HTOD --cputiming --noprompt", ["H2D-Pinned", "D2D"]),
        ("--wc --dtoh --htod", ["H2D-Pinned-WriteCombined", "D2H-Pinned-WriteCombined"]),
    ],
)
def test_bandwidth_test_csv(card, options, tags):
    text = card.run(
        "bandwidthTest", "-csv", "mode=range", "start=9000", "end=12500", "increment=3000", *options.split()
    )
    form = r"^bandwidthTest-(\S+), Bandwidth = \d+\.\d GB/s, Time = \d\.\d{5} s, Size = (\d+) bytes, NumDevsUsed = 1$"
    assert re.findall(form, text.stdout.decode(), re.MULTILINE) == [(t, s) for t in tags for s in ("9000", "12000")]


def test_bandwidth_test_of_all_devices_in_the_old_dialect(rig):
    job = ["bandwidthTest", "--device=all", "--dtoh", "--mode=range", "--start=1024", "--end=20000", "--increment=9216"]
    for lines in (lines_of(rig.run(*job, "--mb")), lines_of(rig.alone(GPUKIT_BANDWIDTHTEST="mb").run(*job))):
        title = lines.index(" Device to Host Bandwidth, 2 Device(s)")
        assert lines[title + 2].endswith("Bandwidth(MB/s)")
        assert [line.split("\t")[:-1] for line in lines[title + 3 : title + 5]] == [
            ["   1024", "", "", ""],
            ["   10240", "", ""],
        ]


@pytest.mark.gpu
def test_bandwidth_test_shmoo(gpukit):
    lines = lines_of(gpukit.run("bandwidthTest", "mode=shmoo", "dtod"))
    sizes = [int(line.split()[0]) for line in lines if re.match(r"   \d", line)]
    assert (len(sizes), sizes[0], sizes[34], sizes[-1]) == (81, 1000, 50000, 68000000)
    assert "." * 81 in lines


@pytest.mark.parametrize(
    "options", ["device=7", "memory=other", "mode=fast", "mode=range", "mode=range start=9 end=1 increment=1"]
)
def test_bandwidth_test_failures(rig, options):
    assert lines_of(rig.run("bandwidthTest", *options.split(), code=1))[-2] == "Result = FAIL"
