#!/bin/sh
# Runs jobs that, between them, open every library that an installation carries. Usage: jobs.sh TOP_FOLDER
set -eu
top=$1
given=$(dirname "$0")
data=$given/data
cd "$(mktemp -d)"

# The loader binds every symbol at once, and logs what it opens.
gpukit() {
  LD_BIND_NOW=1 LD_DEBUG=files LD_DEBUG_OUTPUT=loader "$top/bin/gpukit" "$@" -q >/dev/null
}

# Usage: round_trip SOURCE NAME [OPTION...]
round_trip() {
  source=$1
  shift
  gpukit convert "$source" -o "$@"
  gpukit compare "$1" "$source"
}

for name in p.png p.tif p.webp p.bmp; do round_trip "$data/scene.png" $name; done
for name in a.npz a.mat a.mat73 a.h5 a.zarr a.fits a.nii a.mrc a.ome.tif a.mtx a.csv; do round_trip "$data/a.npy" $name; done
for name in z.npz z.h5 z.zarr z.fits z.tif; do round_trip "$data/a.npy" $name --compress deflate; done
round_trip "$data/a.npy" zstd.tif --compress zstd
round_trip "$data/chirps.wav" s.wav
round_trip "$data/chirps.wav" s.flac
gpukit convert "$data/scene.png" -o p.jpg --quality 100
gpukit compare p.jpg "$data/scene.png" --rtol 0.5
for name in lzf.h5 blosc.zarr lerc.tif plain.gif; do gpukit compare "$given/$name" "$given/expected.npy"; done
gpukit compare "$given/hcompress.fits" "$given/flat.npy"
gpukit convert "$given/profiled.png" --profile srgb -o srgb.png
gpukit plot "$data/chirps.wav" --title Chirps -o chart.png

gpukit gen normal --shape 300x300 --dtype float64 -o m.npy
gpukit matmul m.npy m.npy --verify
gpukit solve m.npy m.npy --verify
gpukit svd m.npy --verify
gpukit fft m.npy --verify
gpukit eig "$data/plate.mtx" --count 4 --verify
gpukit mandelbrot --size 32x24 --center=0,1 --zoom 1e100 -o deep.png
for name in real.npz complex.npz; do gpukit sparse-solve "$given/$name" --method direct --verify; done

# libheif is the system's, and these roots have none.
if "$top/bin/gpukit" info "$given/picture.heic" 2>message; then exit 1; fi
grep -q 'install the package libheif' message

# A solver that cannot open MUMPS takes another way, so success alone would not show that.
for library in "$top"/lib/gpukit/*; do
  if ! grep -q "calling init: .*/${library##*/}" loader.*; then
    echo "No job opened $library." >&2
    exit 1
  fi
done
echo "$top works"
