"""Writes the samples in data/. Usage: make_samples.py FOLDER"""

import sys
import wave
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw


def scene() -> Image.Image:
    """Hills, a house and a sun: gradients, straight edges and curves. Drawn large and reduced, for smooth edges."""
    width, height = 1536, 1024
    blend = np.linspace(0, 1, height)[:, None, None]
    sky = np.array([40, 110, 210]) * (1 - blend) + np.array([255, 225, 180]) * blend
    picture = Image.fromarray(np.broadcast_to(sky, (height, width, 3)).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    draw.ellipse((1090, 130, 1330, 370), fill=(255, 236, 130))
    for level, period, colour in [
        (600, 210.0, (96, 110, 150)),
        (720, 150.0, (70, 135, 90)),
        (860, 330.0, (40, 95, 55)),
    ]:
        ridge = [(x, level + 70 * np.sin(x / period + level)) for x in range(0, width + 8, 8)]
        draw.polygon([*ridge, (width, height), (0, height)], fill=colour)
    draw.rectangle((330, 660, 630, 900), fill=(240, 232, 215))
    draw.polygon([(290, 660), (480, 490), (670, 660)], fill=(170, 50, 40))
    draw.rectangle((370, 760, 440, 900), fill=(90, 55, 35))
    draw.rectangle((500, 720, 590, 800), fill=(60, 90, 140))
    for x in range(680, 1400, 48):
        draw.rectangle((x, 850, x + 16, 950), fill=(225, 215, 190))
    return picture.reduce(4)


def plate(side: int) -> str:
    """The lower triangle of the five-point Laplacian."""
    entries = []
    for row in range(side * side):
        entries.append(f"{row + 1} {row + 1} 4")
        if row % side:
            entries.append(f"{row + 1} {row} -1")
        if row >= side:
            entries.append(f"{row + 1} {row + 1 - side} -1")
    banner = "%%MatrixMarket matrix coordinate real symmetric"
    return "\n".join([banner, f"{side * side} {side * side} {len(entries)}", *entries, ""])


def chirps(rate: int) -> bytes:
    """A second of a rising sweep, a warbling tone with overtones, and a little noise, as 16-bit samples."""
    t = np.arange(rate) / rate
    phase = 2 * np.pi * 700 * t + 25 * np.sin(2 * np.pi * 5 * t)
    warble = sum(np.sin(k * phase) / k**3 for k in (1, 2, 3)) * np.sin(np.pi * t) ** 2
    sound = np.sin(2 * np.pi * (200 + 1700 * t) * t) + warble + 0.003 * np.random.default_rng(2).standard_normal(rate)
    return bytes((sound * 12000).astype("<i2").tobytes())


def main(folder: Path) -> None:
    rng = np.random.default_rng(1)
    scene().save(folder / "scene.png", optimize=True)
    scene().crop((96, 40, 144, 80)).save(folder / "detail.png", optimize=True)
    np.save(folder / "a.npy", rng.standard_normal((48, 32), np.float32))
    np.save(folder / "b.npy", rng.standard_normal((32, 24), np.float32))
    turns = 2 * np.pi * np.arange(256) / 256
    np.savetxt(folder / "signal.csv", np.sin(12 * turns) + 0.5 * np.sin(40 * turns), "%.5f")
    with wave.open(str(folder / "chirps.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(chirps(8000))
    (folder / "plate.mtx").write_text(plate(16))
    np.savetxt(folder / "load.csv", np.ones(256), "%d")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
