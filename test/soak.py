"""Mixed jobs under `warm`, with bad inputs and killed callers among them. What the worker holds must not grow.

Usage: soak.py BINARY [JOBS]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"
KILLED = -9
JOBS = [
    (0, "matmul {n}.npy {n}.npy -o {out}.npy"),
    (0, "solve {n}.npy {n}.npy -o {out}.csv"),
    (0, "fft {n}.npy then fft --inverse -o {out}.npz"),
    (0, "transpose {n}.npy --memory-limit 200K -o {out}.npy"),
    (0, "convolve data/scene.png --kernel gaussian:2 then sobel -o {out}.png"),
    (0, "rotate data/scene.png --angle {n} -o {out}.jpg"),
    (0, "resize scene.jpg --fit {n}x{n} -o {out}.tif"),
    (0, "spectrogram data/chirps.wav --length 128 -o {out}.npy"),
    (0, "sparse-solve data/plate.mtx data/load.csv -o {out}.npy"),
    (0, "mandelbrot --size {n}x9 --center=0,1 --zoom 1e30 --iterations 300 -o {out}.png"),
    (0, "eval (x-mean(x))*{n} {n}.npy then sort then scan -o {out}.npy"),
    (0, "select x>0 {n}.npy --verify -o {out}.npy"),
    (0, "batch data/a.npy data/b.npy -o {out}/{{name}} -- transpose"),
    (0, "batch scene.jpg other.jpg -o {out}/{{name}} -- resize --fit {n}x{n} --codec gpu"),
    (0, "svd {n}.npy -o {out}.npz"),
    (0, "eval cov(x) {n}.npy then eig -o {out}.npz"),
    (0, "eig data/plate.mtx --count 2 -o {out}.csv"),
    (0, "pca {n}.npy --rank 2 -o {out}.csv"),
    (0, "nearest {n}.npy --count 3 -o {out}.csv"),
    (0, "filter data/chirps.wav --lowpass {n} then resample --to 4000 -o {out}.flac"),
    (0, "psd data/chirps.wav --length {n} -o {out}.png"),
    (0, "plot {n}.npy -o {out}.svg"),
    (0, "median {n}.npy --size 3 then threshold then label then measure _ {n}.npy -o {out}.csv"),
    (0, "threshold {n}.npy then morph open --size 2 then distance -o {out}.h5"),
    (0, "threshold {n}.npy then overlay {n}.npy _ -o {out}.png"),
    (0, "warp data/scene.png --shift 3.25,-7 then register _ data/scene.png -o {out}.tif"),
    (0, "combine {n}.npy {n}.npy {n}.npy --method sigma-clip then debayer --pattern RGGB -o {out}.fits"),
    (0, "deconvolve data/scene.png --psf gaussian:1.5 --iterations 2 -o {out}.png"),
    (0, "pad {n}.npy --width 3 then histogram -o {out}.csv"),
    (0, "concat {n}.npy {n}.npy -o {out}.nii"),
    (1, "sobel cut.png -o {out}.png"),
    (1, "fft cut.npy -o {out}.npy"),
    (1, "transpose missing.npy"),
    (2, "matmul {n}.npy data/scene.png"),
    (2, "eval x+ {n}.npy"),
    (3, "eval int8(x*1000) {n}.npy -o {out}.npy"),
    (KILLED, "transpose {n}.npy --repeat 1000000 -o {out}.killed.npy"),
    (KILLED, "transpose - -o {out}.killed.npy"),
]
SIDES = [31, 64, 100, 257]


def run(binary, environment, number):
    rng = random.Random(number)
    code, text = rng.choice(JOBS)
    words = text.format(n=rng.choice(SIDES), out=f"out{number % 50}").split()
    words[1:1] = ["-q", "--backend", rng.choice(["gpu", "gpu", "auto", "cpu"])]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([binary, *words], env=environment, **pipes) as caller:
        if code == KILLED:
            time.sleep(rng.random() / 40)
            caller.kill()
            caller.wait()
        said = caller.communicate()[1]
    assert caller.returncode == code, (words, said)


def holdings(binary, environment, worker):
    """Once the worker has been idle for long enough to give its pools back."""
    time.sleep(6)
    status = dict(line.split(":") for line in Path(f"/proc/{worker}/status").read_text().splitlines())
    told = subprocess.run([binary, "devinfo", "--json"], env=environment, capture_output=True, check=True)
    card = json.loads(told.stdout)["devices"][0]
    return {
        "host MiB": int(status["RssAnon"].split()[0]) // 1024,
        "GPU MiB": (card["total_memory_bytes"] - card["free_memory_bytes"]) // 2**20,
        "open files": len(os.listdir(f"/proc/{worker}/fd")),
    }


def prepare(binary):
    Path("data").symlink_to(DATA)
    for words in [*(f"gen normal --shape {n}x{n} -o {n}.npy" for n in SIDES), "convert data/scene.png -o scene.jpg"]:
        subprocess.run([binary, *words.split()], check=True)
    Path("other.jpg").write_bytes(Path("scene.jpg").read_bytes())
    Path("cut.png").write_bytes((DATA / "scene.png").read_bytes()[:2000])
    Path("cut.npy").write_bytes(Path("64.npy").read_bytes()[:2000])


def soak(binary, count):
    prepare(binary)
    shell = [binary, "warm", "--", "sh", "-c", "echo $GPUKIT_WARM; cat"]
    with subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as warm:
        environment = {**os.environ, "GPUKIT_WARM": warm.stdout.readline().strip(), "GPUKIT_CACHE": "cache"}
        worker = Path(f"/proc/{warm.pid}/task/{warm.pid}/children").read_text().split()[0]
        held = []
        # The first part opens the libraries, and makes the streams and threads that are kept.
        for numbers in (range(count * 3 // 10), range(count * 3 // 10, count)):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda number: run(binary, environment, number), numbers))
            held.append(holdings(binary, environment, worker))
            print(f"after {numbers.stop} jobs: {held[-1]}", flush=True)
    assert not [*Path().glob("*killed*"), *Path().glob(".*")]
    # The host's figure includes free space in malloc's arenas, which levels off at up to 16 MiB for each busy thread.
    allowed = {"host MiB": 16 + held[0]["host MiB"] // 20, "GPU MiB": 16 + held[0]["GPU MiB"] // 20, "open files": 0}
    return all(held[1][name] <= held[0][name] + more for name, more in allowed.items())


if __name__ == "__main__":
    program = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(0 if soak(program, int(sys.argv[2]) if len(sys.argv) > 2 else 10000) else "the worker has grown")
