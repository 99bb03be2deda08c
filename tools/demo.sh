#!/usr/bin/env bash
# Runs a tour of the commands on the samples. Usage, from the checkout's top folder: demo.sh BINARY OUTPUT_FOLDER
set -euo pipefail
binary=$1
out=$2
mkdir -p "$out"

show() {
  printf '\n$ gpukit %s\n' "$*"
  "$binary" "$@"
}

# The samples are so small that `auto` would keep them all on the CPU.
if reason=$("$binary" devinfo 2>&1 >/dev/null); then
  export GPUKIT_BACKEND=gpu
  show devinfo --query name,compute_capability,total_memory_bytes,peak_fp32_gflops
  show bandwidth
  show kernel data/kernels/hello.cu --block 2
else
  printf '%s\nEverything below runs on the CPU.\n' "$reason"
fi

# From a stack to a table: count the nuclei, measure them, and draw their outlines.
show convolve data/cells.ome.tif --kernel gaussian:0.5um "then" threshold "then" label --split 1um -o "$out/labels.tif"
show measure "$out/labels.tif" data/cells.ome.tif -o "$out/nuclei.csv"
cut -d, -f1-3 "$out/nuclei.csv"
show overlay data/cells.ome.tif "$out/labels.tif" --planes 4 -o "$out/nuclei.png"

show info data/scene.png
show matmul data/a.npy data/b.npy --verify --timing -o "$out/product.csv"
show solve data/a.npy data/a.npy --verify -o "$out/identity.csv"
show transpose data/scene.png --verify -o "$out/transposed.png"
show convolve data/scene.png --kernel gaussian:3 --verify -o "$out/blurred.png"
show sobel data/scene.png --verify -o "$out/edges.png"
show rotate data/scene.png --angle 20 --fill 255 --verify -o "$out/rotated.png"
show resize data/scene.png --scale 2 --verify -o "$out/enlarged.png"
show find data/detail.png data/scene.png --method ncc --verify -o "$out/found.png"
show sobel data/scene.png "then" fft --window hann --range 5%,99.9% --colormap magma --verify -o "$out/spectrum.png"
show spectrogram data/chirps.wav --length 256 --hop 8 --verify -o "$out/spectrogram.png"
show filter data/chirps.wav --bandpass 500,1.5k "then" psd --length 256 -o "$out/power.png"
show mandelbrot --size 1280x720 --center=-0.7453,0.1127 --zoom 600 --verify -o "$out/mandelbrot.png"
show sparse-solve data/plate.mtx data/load.csv --verify -o "$out/solution.csv"
show gen poisson --shape 48x48x48 "then" sparse-solve --timing -o "$out/poisson.npy"
show eval 'sin(hypot(i0 - n0/2, i1 - n1/2)**2 / 300)' --shape 400x600 --verify -o "$out/rings.png"
show select 'x > 2' data/a.npy "then" sort "then" scan --verify -o "$out/sums.csv"
show slice data/scene.png '::-1,:,[2,1,0]' --verify -o "$out/flipped.png"
show fft data/a.npy "then" fft --inverse "then" compare data/a.npy

printf '\nPictures to look at:\n'
printf '  %s\n' "$out"/*.png
