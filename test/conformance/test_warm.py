import json
import os
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, CRASH, LINGER, POISON, assert_equal, random, wait_until

A = random((4, 5))


def script(tool, text, **options):
    """Runs bash beneath `warm`, with $G for the binary and a.npy at hand."""
    np.save(tool.folder / "a.npy", A)
    return tool.alone(G=str(tool.binary)).run("warm", "--", "bash", "-euo", "pipefail", "-c", text, **options)


def reports(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split(") ")[1][0] != "Z"


WORKER = "$(cut -d' ' -f1 /proc/$PPID/task/$PPID/children)"


def test_the_gpu_starts_once_and_auto_knows(rig):
    np.save(rig.folder / "m.npy", random((400, 400)))
    job = ["matmul", "m.npy", "m.npy", "--threads", "1", "--json"]
    assert rig.json(*job)["backend"] == "cpu"
    done = script(rig, f"for i in 1 2 3; do $G {' '.join(job)}; done")
    assert [(report["warm"], report["backend"]) for report in reports(done)] == [(True, "kernel")] * 3
    assert (rig.folder / ".journal").read_text().count("start") == 1


def test_an_idle_worker_closes_its_streams_and_goes_on(rig):
    job = "$G transpose a.npy --backend gpu -o t.npy"
    script(rig, f"{job}; timeout 60 sh -c 'until grep -q close .journal; do sleep 0.2; done'; rm t.npy; {job}")
    assert_equal(np.load(rig.folder / "t.npy"), A.T)


def test_a_job_has_its_callers_folder_umask_and_settings(rig):
    done = script(
        rig,
        """mkdir 'su[b]'; cd 'su[b]'; umask 027
        GPUKIT_BACKEND=gpu $G transpose ../a.npy -o t.npy --json
        $G batch 't*.npy' -o 'out/{name}' --json -- transpose""",
    )
    first, second = reports(done)
    assert (first["warm"], first["backend"], second["warm"], second["result"]["backends"]) == (
        True,
        "kernel",
        True,
        {"cpu": 1},
    )
    assert_equal(np.load(rig.folder / "su[b]/out/t.npy"), A)
    assert [stat.S_IMODE((rig.folder / "su[b]" / name).stat().st_mode) for name in ("t.npy", "out")] == [0o640, 0o750]


def test_streams_and_exit_codes(gpukit):
    done = script(
        gpukit,
        """$G transpose - -o /dev/stdout < a.npy > t.npy
        $G compare <(cat t.npy) <($G transpose /dev/stdin -o - < a.npy) --json
        $G transpose gone.npy 2> errors || echo $?
        $G matmul a.npy a.npy 2>> errors || echo $?
        $G compare a.npy t.npy 2>> errors || echo $?""",
    )
    report, *codes = reports(done)
    assert (report["warm"], codes, done.stderr) == (True, [1, 2, 3], "")
    assert (gpukit.folder / "errors").read_text().count("\n") == 3


def test_callers_joined_by_pipes_and_side_by_side(card):
    script(
        card,
        """export GPUKIT_BACKEND=gpu
        for i in 1 2 3 4 5 6; do
          $G gen range --shape 900x1000 -o - | $G transpose - -o - | $G transpose - -o $i.npy &
        done; wait""",
    )
    for i in range(1, 7):
        assert_equal(np.load(card.folder / f"{i}.npy"), np.arange(900000, dtype="float32").reshape(900, 1000))


@pytest.mark.parametrize(
    "program, code",
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -TERM $$"], -signal.SIGTERM),
        (["no-such-program"], 127),
        ([], 2),
    ],
)
def test_it_exits_as_the_program_does(gpukit, program, code):
    gpukit.run("warm", "--", *program, code=code)


def test_it_is_private_and_leaves_nothing_behind(gpukit):
    socket, mode, worker = (
        script(gpukit, f'echo $GPUKIT_WARM; stat -c %a "$(dirname $GPUKIT_WARM)"; echo {WORKER}')
        .stdout.decode()
        .split()
    )
    assert mode == "700"
    assert not Path(socket).parent.exists()
    assert not is_running(worker)
    assert gpukit.alone(GPUKIT_WARM=socket).json("transpose", A)["warm"] is False


def test_a_caller_that_differs_runs_by_itself(rig):
    done = script(
        rig,
        f"""$G info a.npy --json
        CUDA_VISIBLE_DEVICES=5 $G info a.npy --json
        '{BINARY}' info a.npy --json""",
    )
    assert [report["warm"] for report in reports(done)] == [True, False, False]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")
def test_another_user_is_not_served(gpukit):
    """The socket is opened up on purpose, so that the check of the uid is all that is left."""
    done = script(
        gpukit,
        """chmod 777 "$(dirname $GPUKIT_WARM)" $GPUKIT_WARM
        cd /; setpriv --reuid 65534 --securebits +no_setuid_fixup \
          --inh-caps +dac_override --ambient-caps +dac_override $G gen ones --shape 1 --json""",
    )
    assert reports(done)[0]["warm"] is False


@pytest.mark.parametrize("fault", [POISON, CRASH])
def test_after_a_fault_the_next_job_works(rigged_card, fault):
    np.save(rigged_card.folder / "bad.npy", np.full(3, fault, np.float32))
    done = script(
        rigged_card,
        """export GPUKIT_BACKEND=gpu
        for i in 1 2; do $G probe bad.npy -o never.npy || echo $?; $G probe a.npy -o good.npy --json; done""",
    )
    assert [r if r == 1 else (r["warm"], r["backend"]) for r in reports(done)] == [1, (True, "kernel")] * 2
    assert "never.npy" not in rigged_card.files()
    assert_equal(np.load(rigged_card.folder / "good.npy"), A)


@pytest.mark.parametrize(
    "job", ["probe slow.npy -o never.npy", "transpose fifo -o never.npy", "transpose a.npy -o fifo --format npy"]
)
def test_a_killed_caller_takes_its_job_with_it(rig, job):
    """The job holds the pipe to cat, so the script goes on only once the job has really ended."""
    np.save(rig.folder / "slow.npy", np.full(3, LINGER, np.float32))
    done = script(
        rig,
        f"""mkfifo fifo
        (timeout -s INT 0.5 env --default-signal=INT $G {job} || echo $?) | cat
        $G info a.npy --json""",
    )
    assert reports(done)[0] == 124
    assert reports(done)[1]["warm"]
    assert not any("never" in name or name.endswith(".tmp") for name in rig.files())


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_the_worker_does_not_outlive_warm(gpukit, sent):
    process = gpukit.start(
        "warm", "--", "sh", "-c", f"echo $GPUKIT_WARM {WORKER}; exec cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    socket, worker = process.stdout.readline().decode().split()
    process.send_signal(sent)
    assert process.wait(30) == -sent
    wait_until(lambda: not is_running(worker))
    assert not Path(socket).parent.exists()
    process.stdin.close()


def test_a_job_left_in_the_background_is_finished(gpukit):
    os.mkfifo(gpukit.folder / "fifo")
    script(
        gpukit,
        "$G transpose fifo -o late.npy > /dev/null 2>&1 & exec 3> fifo; (sleep 1; cat a.npy >&3) > /dev/null 2>&1 &",
    )
    wait_until(lambda: "late.npy" in gpukit.files())
    assert_equal(np.load(gpukit.folder / "late.npy"), A.T)


@pytest.mark.parametrize("prefix", ["", "GPUKIT_WARM="], ids=["warm", "alone"])
def test_names_for_standard_streams_share_their_position(gpukit, prefix):
    script(
        gpukit,
        f"""ln -s /dev/stdout out.csv; ln -s /dev/stdin in.csv
        {{ echo head; echo 1,2 | {prefix} $G transpose in.csv -o out.csv --json 2> report; echo tail; }} > all""",
    )
    assert (gpukit.folder / "all").read_text() == "head\n1\n2\ntail\n"
    assert json.loads((gpukit.folder / "report").read_text())["warm"] == (not prefix)


@pytest.mark.gpu
def test_many_short_jobs_are_timed_at_once(gpukit):
    """Every job reads the GPU's clock, and must not find it unready while other threads keep the card busy."""
    job = "$G sort a.npy --backend gpu --repeat 1000 -o {}.npy"
    script(gpukit, f"seq 32 | xargs -P 16 -I{{}} {job}")
    for number in range(1, 33):
        assert_equal(np.load(gpukit.folder / f"{number}.npy"), np.sort(A))
