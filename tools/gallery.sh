#!/usr/bin/env bash
# Makes the manual's pictures. Usage, from the checkout's top folder: gallery.sh BINARY
set -euo pipefail
out=docs/gallery
mkdir -p "$out"
"$1" mandelbrot --size 420x280 --center=-0.7453,0.1127 --zoom 600 --samples 4 -o "$out/mandelbrot.jpg"
"$1" spectrogram data/chirps.wav --length 256 --hop 8 -o - --format png | "$1" resize - --size 420x280 -o "$out/spectrogram.jpg"
"$1" eval 'hypot(i0 - n0/2, i1 - n1/2) + 3*cos(5*arctan2(i0 - n0/2, i1 - n1/2)) < 12' --shape 280x420 \
  "then" fft --range 25%,99.9% --colormap magma -o "$out/spectrum.jpg"
"$1" convolve data/cells.ome.tif --kernel gaussian:0.5um "then" threshold "then" label --split 1um \
  "then" overlay data/cells.ome.tif _ --planes 1 "then" resize --scale 2 --interp nearest -o "$out/nuclei.png"
"$1" filter data/chirps.wav --bandpass 500,1.5k "then" psd --length 256 -o - --format png | "$1" resize - --scale 0.5 -o "$out/psd.png"
