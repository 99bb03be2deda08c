"""Writes the samples in data/. Usage: make_samples.py FOLDER"""

import sys
import wave
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageOps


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


def cells(path: Path) -> None:
    """A microscope's stack of 14 nuclei, of which two pairs touch. The noise is that of a few photons a voxel."""
    rng = np.random.default_rng(3)
    z, y, x = np.mgrid[:20, :112, :224]
    centres = [(22, 22), (26, 62), (20, 84), (18, 140), (26, 196), (58, 36), (60, 108), (50, 162)]
    centres += [(68, 202), (92, 18), (88, 68), (94, 124), (86, 148), (96, 186)]
    light = np.zeros(z.shape)
    for row, column in centres:
        turned = (x - column + 1j * (y - row)) * np.exp(1j * rng.uniform(0, np.pi))
        depth = (z - rng.uniform(9, 10)) / rng.uniform(7, 8.5)
        radius = np.sqrt(
            (turned.real / rng.uniform(12, 14.5)) ** 2 + (turned.imag / rng.uniform(10, 12)) ** 2 + depth**2
        )
        light = np.maximum(light, rng.uniform(9, 14) / (1 + np.exp(14 * (radius - 1))))
    spacing = {"PhysicalSizeZ": 0.29, "PhysicalSizeY": 0.26, "PhysicalSizeX": 0.26}
    metadata = {"axes": "ZYX", "UUID": "urn:uuid:00000000-0000-0000-0000-000000000000", **spacing}
    tifffile.imwrite(path, (8 * rng.poisson(light + 0.05)).astype(np.uint8), compression="zlib", metadata=metadata)


def stars(places: np.ndarray, peaks: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Round spots, each at x + iy."""
    y, x = np.mgrid[: shape[0], : shape[1]]
    return np.asarray(np.exp(-(np.abs((x + 1j * y)[..., None] - places) ** 2) / 4) @ peaks)


def fits(path: Path, counts: np.ndarray) -> None:
    cards = {"SIMPLE": "T", "BITPIX": 16, "NAXIS": 2, "NAXIS1": counts.shape[1], "NAXIS2": counts.shape[0]}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    values = counts.astype(">i2").tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.ljust(2880).encode() + values + bytes(-len(values) % 2880))


def sky(folder: Path) -> None:
    """Frames with hot pixels and dark corners. A satellite crosses the second light, and the last is flipped."""
    rng = np.random.default_rng(4)
    y, x = np.mgrid[:64, :88]
    places, peaks = rng.uniform(-48, 48, 45) + 1j * rng.uniform(-36, 36, 45), rng.uniform(400, 6000, 45)
    flat = 1 - ((y - 32) ** 2 + (x - 44) ** 2) / 12000
    dark = 500 + 8000 * (rng.random(y.shape) < 0.004)
    for i in range(1, 4):
        fits(folder / f"darks/{i}.fits", dark + rng.poisson(4, y.shape))
        fits(folder / f"flats/{i}.fits", dark + rng.poisson((15000 + 1000 * i) * flat))
    for i, (offset, turn) in enumerate([(0, 1), (3.4 - 2.2j, 1), (-4.1 + 2.7j, 1), (2.6 + 1.3j, -1)], 1):
        light = 400 + stars((places + offset) * turn + (43.5 + 31.5j), peaks, y.shape)
        trail = 1500 * (np.abs(y - x / 2 - 10) < 1) * (i == 2)
        fits(folder / f"lights/{i}.fits", dark + rng.poisson((light + trail) * flat))


def movie(path: Path) -> None:
    """Four frames of spots that drift half a pixel down and 1.5 to the right each time."""
    rng = np.random.default_rng(5)
    places, peaks = rng.uniform(0, 64, 60) + 1j * rng.uniform(0, 48, 60), rng.uniform(30, 90, 60)
    frames = np.stack([stars(places + t * (1.5 + 0.5j), peaks, (48, 64)) for t in range(4)])
    tifffile.imwrite(path, frames.round().astype(np.uint8), imagej=True, compression="zlib", metadata={"axes": "TYX"})


def photos(folder: Path) -> None:
    """A mixed folder: a JPEG that is stored on its side, a PNG with alpha, a WebP and a grey TIFF."""
    folder.mkdir(exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation: turn clockwise to view
    scene().crop((40, 0, 220, 256)).rotate(90, expand=True).save(folder / "house.jpg", exif=exif)
    sun = scene().crop((262, 22, 342, 102))
    sun.putalpha(Image.radial_gradient("L").resize(sun.size).point(lambda level: 255 * (level < 170)))
    sun.save(folder / "sun.png", optimize=True)
    ImageOps.mirror(scene()).save(folder / "hills.webp")
    scene().convert("L").save(folder / "scan.tif", compression="tiff_adobe_deflate")


def fruit() -> str:
    """A table with a column of names, four of measurements, and one gap."""
    rng = np.random.default_rng(6)
    typical = {"apple": (72, 78, 170, 11), "lemon": (82, 58, 105, 2.5), "plum": (52, 48, 65, 10)}
    lines = ["kind,length,width,mass,sugar"]
    for i in range(12):
        kind = list(typical)[i % 3]
        size = rng.normal(1, 0.06)
        values = np.array(typical[kind]) * size ** np.array([1, 1, 3, 0]) * rng.normal(1, 0.04, 4)
        texts = [f"{value:.1f}" for value in values]
        lines.append(",".join([kind, *texts[:3], "NA" if i == 7 else texts[3]]))
    return "\n".join([*lines, ""])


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
    cells(folder / "cells.ome.tif")
    sky(folder / "sky")
    movie(folder / "movie.tif")
    photos(folder / "photos")
    (folder / "fruit.csv").write_text(fruit())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
