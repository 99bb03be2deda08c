"""FITS files, against Astropy."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from harness import assert_equal, random
from science import MOVES, POINTS, VOLUME, axes_of, move

TYPES = ["uint8", "int8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 30.0, "CRPIX1": 12.5, "CRPIX2": 7.0}
CD = {"CD1_1": -1e-3, "CD1_2": 2e-4, "CD2_1": 3e-4, "CD2_2": 2e-3}
SIP = {"A_ORDER": 3, "B_ORDER": 3, "A_2_0": 1e-3, "A_1_1": 2e-3, "A_0_3": 1e-5, "B_0_2": -1e-3, "B_2_1": 3e-5}
SYSTEMS = {
    "cdelt": {**SKY, "CDELT1": -1e-3, "CDELT2": 2e-3},
    "crota": {**SKY, "CDELT1": -1e-3, "CDELT2": 2e-3, "CROTA2": 25.0},
    "pc": {**SKY, "CDELT1": -1e-3, "CDELT2": 2e-3, "PC1_2": 0.3, "PC2_1": -0.1},
    "sip": {**SKY, **CD, **SIP, "CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP"},
}


def native(array):
    return array.astype(array.dtype.newbyteorder("="))


def opened(path, unit=-1):
    with fits.open(path, memmap=False) as units:
        units.verify("exception")
        return native(units[unit].data), units[unit].header


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_is_read_and_written(gpukit, dtype):
    a = random((3, 7, 50), dtype)
    fits.writeto(gpukit.folder / "a.fits", a)
    assert_equal(gpukit.array("convert", "a.fits"), a)
    for name, *options in (
        ["b.fits"],
        ["b.fits.gz"],
        ["b.fz"],
        ["c.fits", "--compress", "deflate", "--chunks", "4x16"],
    ):
        gpukit.run("convert", "a.fits", "-o", name, *options)
        assert_equal(opened(gpukit.folder / name)[0], a)
        assert_equal(gpukit.array("convert", name), a)


@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1", "NOCOMPRESS"])
@pytest.mark.parametrize(("dtype", "dithering"), [("uint8", -1), ("int16", -1), ("int32", -1), ("f4", 1), ("f8", 2)])
def test_compressed_tiles(gpukit, method, dtype, dithering):
    floating = dithering > 0
    a = random((70, 300), dtype) if floating else (random((70, 300), "uint8") // 2).astype(dtype)
    if floating:
        method = "RICE_1" if method in ("PLIO_1", "HCOMPRESS_1") else method
        a[3, 4], a[5, 6], a[64:] = np.nan, 0, 7  # a flat tile cannot be quantised
    image = fits.CompImageHDU(a, compression_type=method, tile_shape=(64, 200), quantize_method=dithering)
    image.writeto(gpukit.folder / "a.fits")
    np.testing.assert_allclose(gpukit.array("convert", "a.fits"), opened(gpukit.folder / "a.fits")[0], 1e-6, 1e-6)


def test_scaling_and_blanks(gpukit):
    stored = np.array([[1, -5, 7]], "int16")
    image = fits.PrimaryHDU(stored)
    image.header.update(BLANK=-5)
    image.writeto(gpukit.folder / "blank.fits")
    gpukit.run("convert", "blank.fits", "-o", "b.fits")
    with fits.open(gpukit.folder / "b.fits", do_not_scale_image_data=True) as again:
        assert (again[0].data.tolist(), again[0].header["BLANK"]) == (stored.tolist(), -5)
    image.header.update(BSCALE=0.5, BZERO=10.0)
    image.writeto(gpukit.folder / "a.fits")
    assert_equal(gpukit.array("convert", "a.fits"), np.array([[10.5, np.nan, 13.5]], "float32"))
    assert_equal(gpukit.array("convert", "a.fits", "--stored"), stored)
    gpukit.run("convert", "a.fits", "-o", "b.fits")
    assert_equal(opened(gpukit.folder / "b.fits")[0], np.array([[10.5, np.nan, 13.5]], "float32"))


@pytest.mark.parametrize("words", MOVES)
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_moved_picture_keeps_its_place_on_the_sky(gpukit, system, words):
    header = fits.Header({**SYSTEMS[system], "OBJECT": "it's M13"})
    fits.writeto(gpukit.folder / "a.fits", VOLUME[0], header)
    sources = move(gpukit, words, "a.fits", "b.fits")
    result = opened(gpukit.folder / "b.fits")[1]
    expected = WCS(header).all_pix2world(sources[:, ::-1], 0)
    np.testing.assert_allclose(WCS(result).all_pix2world(POINTS[:, 1::-1], 0), expected, rtol=0, atol=1e-10)
    assert result["OBJECT"] == "it's M13"


def test_parts_of_a_cube_keep_the_axes_that_they_have(gpukit):
    spectral = {"CTYPE3": "FREQ", "CUNIT3": "Hz", "CRVAL3": 1e9, "CDELT3": 1e6, "CRPIX3": 2.0}
    header = fits.Header({**SYSTEMS["pc"], **spectral})
    fits.writeto(gpukit.folder / "a.fits", VOLUME, header)
    world = WCS(header).all_pix2world([[4, 6, 3]], 0)[0]
    for words, pixel, expected in (
        (["slice", "a.fits", "3,2:"], [4, 4], world[:2]),
        (["eval", "max(x, axis=0)", "a.fits"], [4, 6], world[:2]),
        (["slice", "a.fits", "1:,6,4"], [2], world[2:]),
        (["slice", "a.fits", ":,6"], [4, 3, 0], world),
    ):
        gpukit.run(*words, "-o", "b.fits")
        got = WCS(opened(gpukit.folder / "b.fits")[1]).all_pix2world([pixel], 0)[0]
        np.testing.assert_allclose(got, expected, rtol=1e-12)


def test_what_no_longer_holds_is_left_out(gpukit):
    header = fits.Header({**SYSTEMS["cdelt"], "BAYERPAT": "RGGB", "BUNIT": "adu", "DATAMAX": 9, "EXPTIME": 3.0})
    fits.writeto(gpukit.folder / "a.fits", VOLUME[0], header, checksum=True)
    gpukit.json("slice", "a.fits", "[[0,5,1],:]", "-o", "b.fits")
    assert "WCS does not hold" in gpukit.notes
    kept = set(opened(gpukit.folder / "b.fits")[1])
    assert (kept & {"CRPIX1", "BAYERPAT", "DATAMAX", "CHECKSUM"}, {"BUNIT", "EXPTIME"} - kept) == (set(), set())
    gpukit.json("slice", "a.fits", "2:,4:", "then", "eval", "x / 3", "-o", "b.fits")
    assert {"BAYERPAT", "BUNIT"} & set(opened(gpukit.folder / "b.fits")[1]) == {"BAYERPAT"}
    gpukit.json("convert", "a.fits", "-o", "b.tif")
    assert "TIFF has no place for the WCS" in gpukit.notes


def test_each_file_of_a_batch_keeps_its_own_header(gpukit):
    for i in range(3):
        fits.writeto(gpukit.folder / f"{i}.fits", VOLUME[i], fits.Header({**SYSTEMS["cdelt"], "CRVAL1": 10.0 * i}))
    gpukit.run("batch", "*.fits", "--threads", 1, "-o", "out/{name}", "--", "slice", "1:", "then", "sobel")
    assert [opened(gpukit.folder / f"out/{i}.fits")[1]["CRVAL1"] for i in range(3)] == [0, 10, 20]


def test_extensions_are_picked_listed_and_added(gpukit):
    table = fits.BinTableHDU.from_columns([fits.Column("n", "J", array=[1, 2])], name="CAT")
    primary = fits.PrimaryHDU(header=fits.Header({"TELESCOP": "x" * 100}))
    units = [primary, fits.ImageHDU(VOLUME[0], name="SCI"), table, fits.ImageHDU(VOLUME[1], name="SCI")]
    fits.HDUList(units).writeto(gpukit.folder / "a.fits")
    gpukit.fails(2, "convert", "a.fits", saying=r"2 arrays: 1 \(SCI, 20 x 30 int16\), 3 ")
    assert [member["name"] for member in gpukit.json("info", "a.fits")["result"]["contents"]] == ["1", "2", "3"]
    assert gpukit.json("info", "a.fits:3")["result"]["header"]["TELESCOP"] == "x" * 100
    assert_equal(gpukit.array("convert", "a.fits:sci"), VOLUME[0])
    gpukit.fails(2, "convert", "a.fits:1", "-o", "a.fits", saying="would lose")
    gpukit.fails(2, "convert", "a.fits:1", "-o", "a.fits:CAT", saying="is a table")
    gpukit.run("convert", VOLUME, "-o", "a.fits:SCI")
    gpukit.run("convert", VOLUME[2], "-o", "a.fits:NEW", "--compress", "deflate")
    for unit, expected in ((1, VOLUME), (3, VOLUME[1]), ("NEW", VOLUME[2])):
        assert_equal(opened(gpukit.folder / "a.fits", unit)[0], expected)
    assert fits.getdata(gpukit.folder / "a.fits", "CAT")["n"].tolist() == [1, 2]


def test_spacings_become_a_linear_wcs(gpukit):
    gpukit.run("slice", VOLUME, "2:", "--dims", "ZYX", "--spacing", "2,0.5,0.25um", "-o", "a.fits")
    assert WCS(opened(gpukit.folder / "a.fits")[1]).all_pix2world([[4, 2, 1]], 0).tolist() == [[1, 1, 6]]
    assert axes_of(gpukit, "a.fits") == ("ZYX", [2, 0.5, 0.25], ["um"] * 3)


def test_damage_is_refused(gpukit):
    gpukit.run("convert", VOLUME, "-o", "a.fits", "-o", "a.fz")
    gpukit.run("convert", VOLUME, "--dtype", "float32", "-o", "f.fz")
    plain, rice, gzipped = ((gpukit.folder / name).read_bytes() for name in ("a.fits", "a.fz", "f.fz"))
    gpukit.refuses(plain[:5000], "truncated")
    gpukit.refuses(plain.replace(b"                   9", b"    9000000000000000"), "truncated")
    gpukit.refuses(rice[:8000] + bytes(3000) + rice[11000:], "chunk that starts at")
    fits.CompImageHDU(VOLUME).writeto(gpukit.folder / "summed.fits", checksum=True)
    summed = (gpukit.folder / "summed.fits").read_bytes()
    gpukit.refuses(summed[:12000] + bytes([summed[12000] ^ 1]) + summed[12001:], "DATASUM")
    gpukit.refuses(rice.replace(b"RICE_1", b"ZSTD_1"), "compression 'ZSTD_1'")
    gpukit.refuses(gzipped[:9000] + b"damage" + gzipped[9006:], "chunk that starts at")
