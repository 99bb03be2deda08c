#!/usr/bin/env bash
# Makes the README's pictures. Usage, from the checkout's top folder: gallery.sh BINARY
set -euo pipefail
out=docs/gallery
mkdir -p "$out"
"$1" mandelbrot --size 420x280 --center=-0.7453,0.1127 --zoom 600 --samples 4 -o "$out/mandelbrot.jpg"
"$1" spectrogram data/chirps.wav --length 256 --hop 8 -o - --format png | "$1" resize - --size 420x280 -o "$out/spectrogram.jpg"
"$1" eval 'hypot(i0 - n0/2, i1 - n1/2) + 3*cos(5*arctan2(i0 - n0/2, i1 - n1/2)) < 12' --shape 280x420 \
  "then" fft --range 25%,99.9% --colormap magma -o "$out/spectrum.jpg"
