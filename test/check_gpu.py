"""Runs the tests that need a GPU, and prints a summary to paste into a bug report. Exits 0 only if all of them pass."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("GPUKIT_BINARY", str(ROOT / "build/gpukit"))
CARD_FACTS = ["name", "compute_capability", "total_memory_bytes", "cuda_driver_version", "cuda_runtime_version"]
MOST_LISTED = 20


def summarise(junit):
    """The lines that describe pytest's results, and whether those are a success."""
    cases = list(ElementTree.parse(junit).iter("testcase"))
    faults = [(case, fault) for case in cases for fault in case if fault.tag in ("failure", "error")]
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = len(cases) - skipped - len({case for case, _ in faults})
    lines = [f"{passed} passed, {len(faults)} failed, {skipped} skipped"]
    for case, fault in faults[:MOST_LISTED]:
        cause = fault.get("message", "").partition("\n")[0][:160]
        lines.append(f"- {case.get('classname').rpartition('.')[2]}::{case.get('name')}: {cause}")
    if len(faults) > MOST_LISTED:
        lines.append(f"- and {len(faults) - MOST_LISTED} more")
    return lines, passed > 0 and not faults


def main():
    inspection = subprocess.run([BINARY, "devinfo", "--json"], capture_output=True, text=True, check=False)
    if inspection.returncode != 0:
        sys.exit(f"No test was run. {inspection.stderr.strip()}")
    with tempfile.TemporaryDirectory() as folder:
        junit = Path(folder) / "results.xml"
        pytest = [sys.executable, "-m", "pytest", "-n", "auto", "-m", "gpu", "--tb=no", f"--junitxml={junit}"]
        environment = os.environ | {"GPUKIT_BINARY": BINARY, "GPUKIT_REQUIRE_GPU": "1", "OPENBLAS_NUM_THREADS": "1"}
        status = subprocess.run([BINARY, "warm", "--", *pytest], cwd=ROOT, env=environment, check=False).returncode
        lines, passed = summarise(junit) if junit.exists() else (["pytest did not finish"], False)
    card = json.loads(inspection.stdout)["devices"][0]
    print("\nFor a bug report:\n", flush=True)
    subprocess.run([BINARY, "--version"], check=True)
    print(*(f"{fact}: {card[fact]}" for fact in CARD_FACTS), *lines, sep="\n")
    sys.exit(0 if passed and status == 0 else 1)


if __name__ == "__main__":
    main()
