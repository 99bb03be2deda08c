import csv
import io
import re
from xml.etree import ElementTree

import pytest
from cards import with_facts

DIRECTIONS = ["h2d", "d2h", "bidir", "d2d", "triad"]


def test_everything_by_default(card):
    report = card.json("bandwidth", "--bytes", 3000001)
    rows = report["measurements"]
    assert [(row["direction"], row["memory"]) for row in rows] == [
        *[(direction, memory) for direction in ("h2d", "d2h") for memory in ("pinned", "pageable")],
        ("bidir", "pinned"),
        ("d2d", "device"),
        ("triad", "device"),
    ]
    assert all(0 < row["lowest"] <= row["gb_per_s"] <= row["highest"] and row["bytes"] == 3000001 for row in rows)
    assert [row["direction"] for row in report["latency"] if row["microseconds"] > 0] == ["h2d", "d2h"]


def test_a_sweep_as_csv_and_as_a_plot(card):
    job = ["bandwidth", "--direction", "d2h,d2d", "--memory", "pageable", "--bytes", "10K", "--sweep"]
    rows = list(csv.DictReader(io.StringIO(card.run(*job, "--csv", "-o", "sweep.svg").stdout.decode())))
    assert [(row["memory"], row["bytes"]) for row in rows] == [
        (memory, size) for memory in ("pageable", "device") for size in ("1024", "4096", "10240")
    ]
    plot = ElementTree.parse(card.folder / "sweep.svg")
    assert {"Rate (GB/s)", "Size of a copy (B)", "d2h pageable, GPU 0"} <= {
        text.text for text in plot.iterfind(".//{*}text")
    }
    assert [len(line.get("points").split()) for line in plot.iterfind(".//{*}polyline")] == [3, 3]


@pytest.mark.parametrize("direction", [*DIRECTIONS, "p2p"])
def test_damaged_data_is_noticed(rig, direction):
    broken = with_facts(rig, fault="bit" if direction == "triad" else "copy")
    broken.fails(3, "bandwidth", "--direction", direction, "--bytes", "64K", "-o", "rates.csv", saying="damaged")
    assert "rates.csv" not in rig.files()


@pytest.mark.parametrize(
    ("facts", "options", "reason"),
    [
        ({"pcie_generation": 3}, "h2d --bytes 4M", "PCIe 3 x4000, of a possible 5 x4000"),
        ({}, "h2d --bytes 1K", "small"),
        ({}, "d2h --bytes 4M --memory pageable", "pageable"),
        ({"thermal_slowdown": True}, "d2h --bytes 4M", "slowing"),
        ({"copy_engines": 1}, "bidir --bytes 4M", "one copy engine"),
    ],
)
def test_a_low_rate_has_a_reason(rig, facts, options, reason):
    """The link is wider than any CPU could fill."""
    slow = with_facts(rig, pcie_width=4000, pcie_max_width=4000, **facts)
    (row,) = slow.json("bandwidth", "--direction", *options.split())["measurements"]
    ways = 2 if "bidir" in options else 1
    assert row["share_of_peak"] == pytest.approx(row["gb_per_s"] / (ways * 63.015 / 16 * 4000), rel=1e-3)
    assert reason in row["reason"]


def test_several_cards(rig):
    three = with_facts(rig, devices=3)
    job = ["bandwidth", "--bytes", "64K", "--direction"]
    assert [row["gpu"] for row in three.json(*job, "h2d", "--device", "all")["measurements"]] == [0, 1, 2, None]
    rows = three.json(*job, "p2p")["measurements"]
    assert {(row["gpu"], row["peer"]): row["reason"] is None for row in rows} == {
        (a, b): a + b == 1 for a in range(3) for b in range(3) if a != b
    }
    assert re.search(r"\n +1 +[\d.]+ +- +[\d.]+\n", three.run(*job, "p2p").stdout.decode())
    with_facts(rig, devices=1).fails(4, *job, "p2p", saying="two GPUs")


def test_concurrency(card):
    report = card.alone().json("bandwidth", "--concurrency", "--bytes", "4M")
    at_once = {row["streams"]: row["at_once"] for row in report["concurrent_kernels"]}
    assert at_once == {2: 1} if report["device"] == "fake card" else 1 < max(at_once.values()) <= max(at_once)
    assert [row["direction"] for row in report["overlap"] if row["together_ms"] > 0] == ["h2d", "d2h"]
