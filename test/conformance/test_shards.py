import json
import shutil
import subprocess

import pytest
from test_batch import log_of, numbered, outputs, populate

BATCH = [
    "batch",
    "in",
    "-o",
    "out/{index}.npy",
    "--log",
    "log.jsonl",
    "--shard",
    "auto",
    "--skip-existing",
    "--backend",
    "gpu",
    "--",
    "transpose",
]


def array_task(task, first, last, step):
    values = {"ID": task, "MIN": first, "MAX": last, "STEP": step, "COUNT": (last - first) // step + 1}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


def grid_engine_task(*values):
    return {
        f"SGE_TASK_{name}": str(value) for name, value in zip(["ID", "FIRST", "LAST", "STEPSIZE"], values, strict=True)
    }


def srun_task(rank, size):
    return {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(size), "SLURM_LOCALID": str(rank)}


def assert_disjoint_and_complete(tool, shards, count):
    lines = [line for shard in range(shards) for line in log_of(tool, f"log.{shard}.jsonl")]
    assert sorted((line["index"], line["input"], line["status"]) for line in lines) == [
        (i, name, "done") for i, name in enumerate(numbered(count))
    ]
    assert len(outputs(tool)) == count


@pytest.mark.parametrize(
    "environments",
    [
        [srun_task(rank, 3) for rank in range(3)],
        [array_task(task, 5, 9, 2) for task in (5, 7, 9)],
        [array_task(task, 1, 2, 1) | srun_task(rank, 2) for task in (1, 2) for rank in range(2)],
        [srun_task(0, 1) | {"PMI_RANK": str(rank), "PMI_SIZE": "12"} for rank in range(12)],
        [srun_task(0, 1) | {"FLUX_TASK_RANK": str(rank), "FLUX_JOB_SIZE": "3"} for rank in range(3)],
        [{"PALS_RANKID": str(rank), "PMI_SIZE": "2"} for rank in range(2)],
        [grid_engine_task(task, 1, 6, 2) for task in (1, 3, 5)],
    ],
    ids=["srun", "array", "array of sruns", "more ranks than inputs", "Flux inside Slurm", "PALS", "Grid Engine"],
)
def test_shares_while_others_write(rig, environments):
    populate(rig, numbered(11))
    for process in [rig.alone(**environment).start(*BATCH) for environment in environments]:
        assert process.wait() == 0
    assert_disjoint_and_complete(rig, len(environments), 11)


@pytest.mark.parametrize(
    "environment",
    [{"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, grid_engine_task(*["undefined"] * 4), {"LSB_JOBINDEX": "0"}],
)
def test_a_single_job_script_takes_everything(rig, environment):
    populate(rig, numbered(4))
    rig.alone(**environment).run(*BATCH)
    assert len(log_of(rig)) == 4


@pytest.mark.parametrize("name", ["PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX", "PALS_RANKID", "SGE_TASK_ID"])
def test_a_task_among_an_unknown_number_is_refused(rig, name):
    rig.alone(**{name: "2"}).fails(2, *BATCH, saying=f"{name} shows that this is one of several tasks")


def test_an_uneven_array_is_refused(rig):
    rig.alone(**array_task(3, 1, 7, 1) | {"SLURM_ARRAY_TASK_COUNT": "3"}).fails(2, *BATCH, saying="not an even range")


def test_an_explicit_shard(gpukit):
    populate(gpukit, numbered(7))
    done = gpukit.run(
        "batch",
        "in",
        "-o",
        "out/{index}.npy",
        "--shard",
        "1/3",
        "--log",
        "log{shard}.jsonl",
        "--json",
        "--",
        "transpose",
    )
    assert outputs(gpukit) == {"out/1.npy", "out/4.npy"}
    assert len(log_of(gpukit, "log1.jsonl")) == 2
    assert json.loads(done.stdout)["shard"] == {"index": 1, "count": 3}


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Open MPI")
def test_under_mpirun_each_rank_takes_its_share_and_its_card(rig):
    populate(rig, numbered(20))
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3", "-np", "3"]
    subprocess.run(
        [*launcher, *rig.words(BATCH)],
        cwd=rig.folder,
        env=rig.environment,
        stdin=subprocess.DEVNULL,
        timeout=120,
        check=True,
    )
    assert_disjoint_and_complete(rig, 3, 20)
    assert [{line["device_index"] for line in log_of(rig, f"log.{rank}.jsonl")} for rank in range(3)] == [{0}, {1}, {0}]
