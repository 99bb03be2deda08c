"""Spacings and places in ImageJ's, OME's and GeoTIFF's tags, against tifffile and rasterio."""

import numpy as np
import pytest
import rasterio
import tifffile
from harness import assert_equal, random
from rasterio.control import GroundControlPoint
from science import MOVES, POINTS, VOLUME, axes_of, move

GRID = rasterio.Affine(30, 0, 500000, 0, -30, 4100000)
STACK = random((2, 3, 4, 20, 30), "uint16")


def save_map(gpukit, raster_type="Area", **place):
    profile = {"width": 30, "height": 20, "count": 1, "dtype": "uint16", "crs": "EPSG:32633", **place}
    with rasterio.open(gpukit.folder / "a.tif", "w", **profile) as file:
        file.update_tags(AREA_OR_POINT=raster_type)
        file.write(VOLUME[:1])
    return "a.tif"


@pytest.mark.parametrize("words", MOVES)
@pytest.mark.parametrize(("grid", "raster_type"), [(GRID, "Point"), (GRID * rasterio.Affine.rotation(20), "Area")])
def test_a_moved_picture_keeps_its_place_on_the_map(gpukit, grid, raster_type, words):
    sources = move(gpukit, words, save_map(gpukit, raster_type, transform=grid), "b.tif")
    with rasterio.open(gpukit.folder / "b.tif") as result:
        assert result.crs.to_epsg() == 32633
        got = [result.transform * (column + 0.5, row + 0.5) for row, column, _ in POINTS]
    np.testing.assert_allclose(got, [grid * (column + 0.5, row + 0.5) for row, column in sources], rtol=0, atol=1e-6)


def test_control_points_move_and_bands_keep_the_map(gpukit):
    points = [GroundControlPoint(row, column, 7 * column, 9 * row) for row, column in ((0, 0), (10, 4), (3, 28))]
    gpukit.run("slice", save_map(gpukit, gcps=points), "2:,4:", "-o", "b.tif")
    with rasterio.open(gpukit.folder / "b.tif") as result:
        assert [(p.row, p.col, p.x) for p in result.gcps[0]] == [(p.row - 2, p.col - 4, p.x) for p in points]
    bands = ["stack", save_map(gpukit, transform=GRID), "a.tif", "--axis", "-1"]
    gpukit.run(*bands, "then", "eval", "x[..., 0] / x[..., 1]", "-o", "b.tif", "--compress", "deflate")
    with rasterio.open(gpukit.folder / "b.tif") as result:
        assert result.transform == GRID
    gpukit.json("convert", "a.tif", "-o", "b.png")
    assert "PNG has no place for the spacing or the place on the map" in gpukit.notes


def test_imagej_spacings_survive(gpukit):
    metadata = {"axes": "TZCYX", "unit": "micron", "spacing": 2.5, "finterval": 0.5}
    tifffile.imwrite(gpukit.folder / "a.tif", STACK, imagej=True, resolution=(4, 5), metadata=metadata)
    assert axes_of(gpukit, "a.tif") == ("TZCYX", [0.5, 2.5, None, 0.2, 0.25], ["s", "um", None, "um", "um"])
    gpukit.run("slice", "a.tif", "Z=::2,X=4::2", "-o", "b.tif")
    with tifffile.TiffFile(gpukit.folder / "b.tif") as file:
        assert_equal(file.asarray(), STACK[:, ::2, :, :, 4::2])
        told = [file.imagej_metadata[key] for key in ("unit", "spacing", "finterval", "xorigin")]
        assert (told, file.pages[0].resolution) == (["um", 5, 0.5, -2], (2, 5))


def test_pages_are_put_in_the_order_of_imagej(gpukit):
    for options in ([], ["--compress", "deflate"]):
        gpukit.json("convert", STACK, "--dims", "TCZYX", "-o", "a.tif", *options)
        with tifffile.TiffFile(gpukit.folder / "a.tif") as file:
            assert (file.series[0].axes, "TZC" in gpukit.notes) == ("TZCYX", True)
            assert_equal(file.asarray(), STACK.swapaxes(1, 2))


@pytest.mark.parametrize("axes", ["TCZYX", "ZCTYX"])
def test_ome_spacings_and_channel_names_survive(gpukit, axes):
    names = ["<DAPI>", 'a "b"', "GFP"]
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm"}
    metadata = {"axes": axes, "Channel": {"Name": names}, **sizes}
    tifffile.imwrite(gpukit.folder / "a.ome.tif", STACK, photometric="minisblack", metadata=metadata)
    gpukit.run("slice", "a.ome.tif", "C=:2,X=4::2", "-o", "b.ome.tif")
    with tifffile.TiffFile(gpukit.folder / "b.ome.tif") as file:
        assert file.series[0].axes == axes
        assert_equal(file.asarray(), STACK[:, :2, ..., 4::2])
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{key}"] for key in ("X", "XUnit", "Z", "ZUnit")] == [0.5, "µm", 500, "nm"]
    assert ([channel["Name"] for channel in pixels["Channel"]], pixels["Plane"]["PositionX"]) == (names[:2], 1)


def test_an_ome_reference_stays_within_the_folder(gpukit):
    (gpukit.folder / "in").mkdir()
    tifffile.imwrite(gpukit.folder / "secret.tif", VOLUME[0])
    planes = '<TiffData IFD="0"/><TiffData IFD="0" FirstZ="1"><UUID FileName="../secret.tif">u</UUID></TiffData>'
    xml = f'<OME><Image><Pixels DimensionOrder="XYZCT" SizeZ="2">{planes}</Pixels></Image></OME>'
    tifffile.imwrite(gpukit.folder / "in/a.ome.tif", VOLUME[1], description=xml, metadata=None, ome=False)
    gpukit.fails(1, "convert", "in/a.ome.tif", saying="secret.tif, which leads outside its folder")


@pytest.mark.parametrize("compression", ["none", "deflate", "zstd"])
@pytest.mark.parametrize("tiles", [[], ["--chunks", "16x32"]])
@pytest.mark.parametrize(("shape", "dims"), [((3, 300, 500), "ZYX"), ((50, 70, 3), "YXC")])
def test_compressions_and_tiles(gpukit, compression, tiles, shape, dims):
    a = random(shape, "uint16")
    gpukit.run("convert", a, "--dims", dims, "-o", "a.tif", "--compress", compression, *tiles)
    assert_equal(tifffile.imread(gpukit.folder / "a.tif"), a)
    assert_equal(gpukit.array("convert", "a.tif"), a)


def test_a_mask_of_valid_pixels_is_pointed_out(gpukit):
    valid = np.eye(16, dtype=bool)
    place = {"transform": rasterio.Affine.scale(10, -10), "width": 16, "height": 16, "count": 1, "dtype": "uint8"}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(gpukit.folder / "a.tif", "w", **place) as file:
        file.write(np.ones((1, 16, 16), "uint8"))
        file.write_mask(valid)
    gpukit.array("convert", "a.tif")
    assert "mask of valid pixels was not applied. a.tif:1 reads" in gpukit.notes
    assert np.array_equal(gpukit.array("convert", "a.tif:1") > 0, valid)
