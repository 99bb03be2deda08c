"""Runs every GPU variant, on sizes that leave ragged tiles, under compute-sanitizer's memcheck and racecheck."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

RIG = os.environ.get("GPUKIT_BINARY", str(Path(__file__).resolve().parents[1] / "build/gpukit")) + "-rig"
FLOATING = ["float32", "float64", "complex64", "complex128"]
SAMPLES = ["uint8", "uint16", "float32", "float64"]


def array(shape, dtype):
    name = f"{shape}-{dtype}.npy"
    values = np.random.default_rng(0).random([int(extent) for extent in shape.split("x")]) * 200
    np.save(name, values.astype(dtype))
    return name


def dense_jobs():
    for variant, dtype, (m, k, n) in product(
        ["single-block", "naive", "tiled", "register-tiled"], FLOATING, [(131, 19, 35), (36, 20, 132)]
    ):
        yield f"matmul {array(f'2x{m}x{k}', dtype)} {array(f'{k}x{n}', dtype)} --variant {variant}"
        yield f"matmul {array(f'{k}x{m}', dtype)} {array(f'{n}x{k}', dtype)} --ta --tb --variant {variant}"
    for variant, dtype, shape in product(["naive", "tiled"], [*SAMPLES, "complex128"], ["65x131", "33x67x3"]):
        yield f"transpose {array(shape, dtype)} --variant {variant}" + (
            " --axes 2,0,1" if dtype in ("float64", "complex128") and shape.count("x") == 2 else ""
        )
    for kind, dtype in product(["normal", "range", "poisson"], ["float32", "complex128", "int16"]):
        yield f"gen {kind} --shape 13x7x3 --dtype {dtype}"
    for zoom, output in product(["1", "1e30", "1e150"], ["", "-o set.png"]):
        yield f"mandelbrot --size 19x9 --center=0,1 --zoom {zoom} --iterations 500 {output}"
    yield f"matmul {array('201x60', 'float32')} {array('60x190', 'float32')} --memory-limit 150K --variant tiled"


def tensor_jobs():
    for variant, dtype in product(["tensor", "tensor-mma"], ["float32", "complex64"]):
        yield f"matmul {array('2x131x270', dtype)} {array('270x35', dtype)} --variant {variant}"
        yield f"matmul {array('67x33', dtype)} {array('200x67', dtype)} --ta --tb --variant {variant}"
        tall, few = array("500x130", dtype), array("130x9", dtype)
        yield f"matmul {tall} {tall} --tb --variant {variant}"
        yield f"eval where(abs(x)==max(abs(x)),x/0,x) {tall} then matmul {few} --variant {variant}"
    yield f"matmul {array('33x19', 'int32')} {array('19x5', 'uint8')} --variant naive"
    for dtype, shape in product(
        ["uint8", "uint16", "float32"], ["260x132", "319x128", "1025x249", "4112x3", "3x4112", "999x5", "9x11x20"]
    ):
        yield f"transpose {array(shape, dtype)} --variant tiled"
    for dtype, length in product(["float32", "float64"], [4, 64, 512, 2048]):
        yield f"fft {array(f'3x{length}', dtype)} --axes 1 --variant rows"
        yield f"spectrogram {array(str(3 * length + 9), dtype)} --length {length} --variant fused"
    yield f"spectrogram {array('9000x2', 'float32')} --length 8192 --hop 501 --variant fused"


def picture_jobs():
    for dtype, shape in product(SAMPLES, ["1x1", "75x141", "37x53x3"]):
        picture = array(shape, dtype)
        for options in ["laplacian", "box:5 --mode full", "box:4 --border wrap"]:
            yield f"convolve {picture} --kernel {options} --variant tiled"
        yield from (f"convolve {picture} --kernel gaussian:{sigma} --variant separable" for sigma in (3, 4))
        for options in ["", "--per-channel --threshold 9 --border constant"]:
            yield f"sobel {picture} {options}"
        for interp in ["nearest", "bilinear", "bicubic", "lanczos"]:
            yield f"rotate {picture} --angle 33 --interp {interp}"
    yield f"convolve {array('40x70x3', 'float32')} --kernel {array('11x30', 'float32')} --variant tiled"
    for dtype, shape, side in [
        ("float32", "19x264", 3),
        ("float32", "3x4", 5),
        ("uint8", "19x88x3", 3),
        ("uint8", "1x8", 3),
    ]:
        yield f"convolve {array(shape, dtype)} --kernel box:{side} --variant tiled --dtype {dtype}"
    yield f"sobel {array('19x264', 'float32')}"
    yield f"convolve {array('5x20x70', 'float64')} --kernel {array('2x18x35', 'float32')} --variant tiled"
    for dtype, shape in product(["uint8", "float32", "float64"], ["2500", "900x3"]):
        yield f"convolve {array(shape, dtype)} --kernel {array('140', 'float32')} --variant tiled"
    for interp, width in product(["bilinear", "bicubic"], [120, 121]):
        yield f"rotate {array(f'120x{width}x3', 'uint8')} --angle 33 --keep-size --interp {interp}"
    for dtype in SAMPLES:
        yield f"resize {array('37x53x3', dtype)} --size 20x50 --linear"
    for options in ["", "--common 4", "--method ncc --variant direct"]:
        yield f"find {array('1x9', 'uint8')} {array('70x90', 'uint8')} {options}"
    for dtype, shape in [("uint8", "1x1"), ("uint8", "301x200x3"), ("uint16", "99x101x4")]:
        yield f"transpose {array(shape, dtype)} -o rows.png"
    yield f"sobel {array('37x53x3', 'uint8')} --part x -o levels.png"
    yield f"rotate {array('200x210', 'float32')} --angle 33"
    for number, (shape, subsampling) in enumerate(product(["67x131", "131x67x3"], range(3))):
        picture = Image.fromarray(np.load(array(shape, "uint8")))
        picture.save(f"{number}.jpg", subsampling=subsampling, restart_marker_blocks=number % 2 * 7)
        content = Path(f"{number}.jpg").read_bytes()
        Path(f"long-{number}.jpg").write_bytes(content[:-2] + bytes(300) + content[-2:])  # the card has to doubt it
        yield f"rotate long-{number}.jpg --angle 0 --codec gpu -o copy.jpg"
        for side in (8, 16, 32, 64):
            yield f"resize {number}.jpg --fit {side}x{side} --codec gpu -o small.jpg"
    names = " ".join(f"{number}.jpg long-{number}.jpg" for number in range(6))
    yield f"batch {names} -o small/{{name}} --threads 6 -- resize --fit 50x50 --codec gpu"


def sparse_jobs():
    pairs = ["cg jacobi", "cg amg", "minres jacobi", "bicgstab ilu0", "gmres jacobi"]
    for (method, precond), dtype in product(map(str.split, pairs), ["float64", "complex128"]):
        matrix = f"gen poisson --shape 7x9x15 --dtype {dtype}"
        yield f"{matrix} then sparse-solve --method {method} --precond {precond} --tol 1e-1 --variant fused"
    np.save("full.npy", np.load(array("300x300", "float64")) + 1e5 * np.eye(300))
    yield "sparse-solve full.npy --method bicgstab --tol 1e-2 --variant fused"
    yield "gen elasticity --shape 5x3x2 then sparse-solve --precond jacobi --tol 1e-1 --variant fused"
    block = "gen elasticity --shape 13x7x6 --as k"
    yield f"{block} then sparse-solve k --coordinates k.coordinates --precond amg --tol 1e-1 --variant fused"
    yield f"gen poisson --shape 33x71 then matmul {array('2343', 'float64')} --variant balanced"


def array_jobs():
    for shape in ["3x1000x4", "7x33x5"]:
        for text in [
            "x[::-1]*i1+x[0]",
            "x-sum(x,axis=0)+argmax(x)",
            "std(x,axis=(0,1))+median(x,axis=1)",
            "min(x,axis=(1,2))",
        ]:
            yield f"eval {text} {array(shape, 'float32')}"
    for dtype, shape in product(["uint8", "float32", "float64"], ["9001", "7x301", "301x7"]):
        values = array(shape, dtype)
        yield from (f"sort {values}", f"sort {values} --indices", f"scan {values}", f"select x>99 {values}")
        yield from (f"slice {values} ::-2", f"stack {values} {values} --axis -1")
    yield f"select x[:,0]>99 {array('301x7', 'float32')}"
    yield f"scan {array('9001', 'complex128')}"
    for dtype in ["uint8", "float32", "float64"]:
        values = array("301x7", dtype)
        yield from (f"pad {values} --width 9,0:20 --border {border}" for border in ("constant", "mirror", "wrap"))
        yield from (f"histogram {values} --bins {bins}" for bins in (7, 9000))
        yield from (f"concat {values} {values} --axis 1", f"sort {values} --by 2")
    values = array("301x203", "float32")
    for chain in ["eval (x-mean(x))/std(x)", "convolve --kernel box:3 --as b then sobel b then eval x-b", "histogram"]:
        yield f"slice {values} ::-1 then {chain} --memory-limit 150K"
    yield f"convolve {array('5x3x11x13', 'float32')} --dims ZCYX --kernel box:3 then rotate --angle 9"


def signal_jobs():
    for dtype, shape in product(["float32", "complex128"], ["5001", "999x3", "301x131"]):
        values = f"{array(shape, dtype)} --rate 1000"
        yield from (f"filter {values} {band}" for band in ("--lowpass 99 --causal", "--bandstop 1,2 --order 9"))
        yield from (f"resample {values} --to {rate}" for rate in (1470, 21))
        yield from (f"psd {values} --length {length}" for length in (256, 77))
        yield f"plot {values} --y 1 -o a.png"
    long = array("40001", "float32")
    yield f"psd {long} --rate 1 --length 4096"
    yield f"filter {long} --rate 1000 --highpass 0.1 --memory-limit 150K"
    yield from (f"plot {long} --kind {kind} -o a.png" for kind in ("line", "scatter"))
    for values in ("x", "x**9", "log(x-1)"):
        yield f"eval {values} {array('9001x2', 'float32')} then convolve --kernel box:99 --axes 0 --variant segments"


def volume_jobs():
    for dtype in SAMPLES:
        picture, volume = array("37x72", dtype), array("5x19x67", dtype)
        for window in ["--size 3", "--size 7", "--radius 5 --border constant", "--size 33"]:
            yield f"median {picture} {window}"
        yield from (f"median {volume} --size 3", f"median {picture} --size 2 --variant bisection")
        yield from (f"morph open {volume} --size 2,17,5", f"morph dilate {picture} --radius 17")
        yield from (f"threshold {volume} --method {method}" for method in ("otsu", "li"))
        mask = f"threshold {volume} --value 120 then"
        yield f"{mask} label --connectivity 2 --min-size 3 then measure _ {volume}"
    yield f"threshold {array('5x19x68', 'uint8')} --value 120 then label"
    yield from (f"{mask} distance", f"{mask} label --split 0.3", f"{mask} morph fill-holes")
    yield f"{mask} label --min-size 9 --memory-limit 100K"


def stacking_jobs():
    np.save("turn.npy", [[0.9, 0.1, -0.2, 2], [-0.1, 1.1, 0.3, -3], [0.2, -0.3, 0.8, 5.5]])
    for dtype in SAMPLES:
        volume, picture = array("19x11x37", dtype), array("70x35x3", dtype)
        for interp in ["nearest", "bilinear", "lanczos"]:
            yield f"warp {volume} --matrix turn.npy --interp {interp}"
            yield f"warp {picture} --dims YXC --shift 2.5,-1.25 --interp {interp}"
        for method in ["mean", "max", "median", "sigma-clip --normalize"]:
            yield f"combine {volume} --method {method}"
        yield f"debayer {array('2x9x35', dtype)} --pattern GRBG"
        yield f"overlay {volume} {array('19x11x37', 'int32')} --planes 5"
    yield from (f"combine {array(f'{frames}x70', 'float32')} --method median" for frames in (130, 300, 400))
    yield f"combine {array('3x150x201', 'uint16')} --normalize --memory-limit 200K"
    for dtype, options in product(["uint16", "float64"], ["", "--accelerate --border constant"]):
        yield f"deconvolve {array('7x11x13', dtype)} --psf {array('2x3x4', 'float32')} --iterations 3 {options}"
    yield f"deconvolve {array('16x20', 'float32')} --psf box:3 --iterations 2 --border wrap"
    for shape, options in [("210x203", ""), ("33x37", "--model rigid"), ("17x20x21", "")]:
        scene = array(shape, "float32")
        yield f"warp {scene} --shift 2 --as moved then stack {scene} moved then register --against mean {options}"


def library_jobs():
    for dtype in FLOATING:
        yield f"matmul {array('2x33x19', dtype)} {array('19x35', dtype)} --variant cublas"
        yield f"transpose {array('33x19', dtype)} --variant geam"
        for options in [
            "--axes 0,1 --shift --window hann --part db",
            "--axes 1 --n 20 --inverse",
            "--axes 0,2 --inverse --real",
        ]:
            yield f"fft {array('6x10x3', dtype)} {options}"
    for dtype in SAMPLES:
        yield f"fft {array('16x18', dtype)} --real"
        yield f"convolve {array('21x33x3', dtype)} --kernel box:4 --variant cufft"
    yield f"find {array('1x9', 'uint8')} {array('70x90', 'uint8')} --method ncc --variant cufft"
    yield "gen poisson --shape 7x9x5 then sparse-solve --precond jacobi --tol 1e-2 --variant cusparse"
    yield "gen poisson --shape 7x9 then sparse-solve --variant dense"
    for variant in ["cusparse", "naive"]:
        yield f"gen poisson --shape 3x11 then matmul {array('33x19', 'float64')} --ta --variant {variant}"
    for shape in ["33x33", "33x19", "33x40"]:
        yield f"solve {array(shape, 'float64')} {array('33x2', 'float64')}"
        yield f"svd {array(shape, 'float64')}"
    for dtype in ["float32", "float64"]:
        square = np.load(array("301x301", dtype))
        np.save(f"dominant-{dtype}.npy", square + square.T + 1e5 * np.eye(301, dtype=dtype))
        for matrix in [array("301x301", dtype), f"dominant-{dtype}.npy"]:
            yield f"solve {matrix} {array('301', dtype)} --variant refined"
        yield f"solve {array('1031x19', dtype)} {array('1031x2', dtype)} --variant refined"
        yield f"svd {array('1031x19', dtype)} --variant gram"
    yield f"solve {array('1100x1100', 'float32')} {array('1100', 'float32')} --variant refined"
    yield f"spectrogram {array('900x2', 'float32')} --length 100"


def matrix_jobs():
    for dtype in ["float64", "complex128"]:
        a = np.load(array("33x33", dtype))
        np.save(f"definite-{dtype}.npy", a @ a.conj().T + np.eye(33))
        yield f"eig {array('2x19x19', dtype)}"
        yield f"eig definite-{dtype}.npy"
        yield f"eig definite-{dtype}.npy definite-{dtype}.npy --count 3"
        yield f"svd {array('131x53', dtype)} --rank 3"
        yield f"solve {array('2x9x9', dtype)} {array('9x2', dtype)}"
    yield "gen poisson --shape 13x11 then eig --count 2"
    yield "gen poisson --shape 13x11 then pca --rank 2 --tol 1e-2"
    yield f"pca {array('531x19', 'float32')} --rank 3 --standardize"
    yield f"pca {array('1531x19', 'float32')} --rank 3 --memory-limit 600K"
    yield "gen poisson --shape 23x22x21 then eig --count 2 --tol 1e-2"
    yield "gen normal --shape 13001x333 then pca --rank 3 --tol 0.3"
    for dtype, metric in product(["float32", "float64"], ["l2", "cosine", "dot"]):
        yield f"nearest {array('35x19', dtype)} {array('531x19', dtype)} --count 5 --metric {metric}"
    for variant in ["tensor", "tensor-mma", "cublas"]:
        yield f"nearest {array('135x331', 'float32')} {array('531x331', 'float32')} --count 5 --variant {variant}"
    yield f"nearest {array('131x3', 'float32')} --count 130"
    yield f"eval corrcoef(x[i]@x.T) {array('201x7', 'float32')} i={array('33', 'uint8')}"


def sanitize(tool, group):
    # Races within NVIDIA's kernels are not gpukit's to mend, and looking for them takes many minutes.
    only = (
        ["--kernel-name", "kns=gpukit"] if tool == "racecheck" and group in ("sparse", "matrices", "libraries") else []
    )
    command = ["compute-sanitizer", "--tool", tool, *only, "--error-exitcode", "9", RIG, "--script", f"{group}.txt"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    reports = done.stdout.count('"passed":true')
    findings = [line for line in done.stdout.splitlines() if not line.startswith("{")]
    print(f"{tool}, {group}: {reports} results verified; {findings[-1] if findings else 'no summary'}", flush=True)
    if done.returncode != 0:
        print("\n".join(findings[:40]), done.stderr[-2000:], flush=True)
    return done.returncode == 0 and reports > 0


def main():
    groups = {
        "dense": dense_jobs,
        "tensor": tensor_jobs,
        "pictures": picture_jobs,
        "sparse": sparse_jobs,
        "arrays": array_jobs,
        "signals": signal_jobs,
        "volumes": volume_jobs,
        "stacking": stacking_jobs,
        "matrices": matrix_jobs,
        "libraries": library_jobs,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for group, jobs in groups.items():
            lines = ["\t".join(f"{job} --backend gpu --verify --json -q".split()) for job in jobs()]
            Path(f"{group}.txt").write_text("\n".join(lines) + "\n")
        with ThreadPoolExecutor(12) as pool:
            return all(list(pool.map(lambda run: sanitize(*run), product(["memcheck", "racecheck"], groups))))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
