"""The inspecting commands as whole processes, with no CUDA context alive elsewhere."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

from measure import Row, command, duration, report, wall_time

BARE = "#include <cuda_runtime_api.h>\nint main() { int count; return cudaGetDeviceCount(&count); }\n"


def memory_in_use():
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.run(query, stdout=subprocess.PIPE, check=True).stdout)


def memory_held_by(text):
    """In MiB, while the command is stuck on a full pipe with its report."""
    before = memory_in_use()
    source, sink = os.pipe()
    os.write(sink, bytes(fcntl.fcntl(sink, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen(command(text), stdout=sink) as process:
        time.sleep(1.5)
        held = memory_in_use() - before
        assert process.poll() is None
        process.kill()
    os.close(source), os.close(sink)
    return held


def start_times():
    Path("bare.cpp").write_text(BARE)
    subprocess.run(["nvcc", "-O2", "bare.cpp", "-o", "bare"], check=True)
    bare, ours = wall_time(["./bare"], runs=5), wall_time(command("devinfo"), runs=5)
    yield Row(
        "`devinfo`",
        duration(ours),
        f"`cudaGetDeviceCount` {duration(bare)}",
        f"{ours / bare:.2f}x the time",
        "at most 2x",
        ours <= 2 * bare,
    )
    held, context = memory_held_by("devinfo"), memory_held_by("gen ones --shape 1 --backend gpu")
    yield Row("the same, GPU memory", f"{held} MiB", f"a context {context} MiB", "", "no context", held < context / 10)
    for name, limit in (("doctor", 3), ("bandwidth", 5)):
        seconds = wall_time(command(name), runs=1)
        yield Row(f"`{name}`", duration(seconds), "", "", f"under {limit} s", seconds < limit)
    (card,) = report("doctor --device 0 --stress 2")["devices"]
    passed = card["memory_test"] == card["products"] == ""
    work = f"{card['memory_passes']} passes over {card['memory_tested_bytes'] / 2**30:.0f} GiB"
    work += f", {card['products_checked']} products"
    yield Row("`doctor --stress 2`", work, "", "all right", "", passed)
