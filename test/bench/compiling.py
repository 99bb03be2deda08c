"""Expressions from file to file, and the wait before their launch."""

import os
import statistics

from measure import Row, duration, generate, report
from processes import against_scripts, script, warm

EXPRESSIONS = ["2*a+3*sin(b)", "sum(a*b)", "where(a>b,exp(a),log(abs(b)))", "(a-mean(a))/std(a)", "abs(exp(1j*a)*b)"]


def waits():
    """Under warm, the start-up that is reported is that of the expression alone. The first also opens NVRTC."""
    generate("a.npy", 4096), generate("b.npy", 4096, seed=1)
    with warm() as environment:
        environment["GPUKIT_CACHE"] = os.path.abspath("cache")
        for work, limit in [("a new expression", 0.3), ("a cached one", 0.005)]:
            jobs = [report(f"eval {text} a=a.npy b=b.npy --backend gpu", environment) for text in EXPRESSIONS]
            times = [job["timing_ms"]["startup"] / 1e3 for job in jobs]
            ours = f"{duration(statistics.median(times))}; at most {duration(max(times))}"
            yield Row(
                f"before the launch of {work}, median of 5",
                ours,
                "",
                "",
                f"under {duration(limit)}",
                max(times) < limit,
            )


def on_the_cpu():
    generate("a.npy", 2**28), generate("b.npy", 2**28, seed=1)
    scripts = {"NumPy": script("numpy", "2 * xp.load('a.npy') + 3 * xp.sin(xp.load('b.npy'))")}
    job = "eval 2*a+3*sin(b) a=a.npy b=b.npy --backend cpu"
    yield against_scripts("`2*a+3*sin(b)` from file to file, `--backend cpu`", job, scripts, 2, runs=3)
