"""NIfTI and MRC files, against NiBabel and mrcfile."""

import io

import mrcfile
import nibabel
import numpy as np
import pytest
from harness import assert_equal, random
from science import MOVES, POINTS, VOLUME, axes_of, move

OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, -0.2, 2.9) * [-0.5, 0.5, 2], [10, -20, 30])


def save_nifti(gpukit, array, kind=nibabel.Nifti1Image, name="a.nii", **header):
    image = kind(array.T, OBLIQUE, kind.header_class(**header), dtype=array.dtype)
    image.set_qform(OBLIQUE, 1)
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(gpukit.folder / name)
    return name


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint16", "int64", "float32", "float64", "complex64"])
def test_nifti_types_versions_and_byte_orders(gpukit, dtype):
    a = random((2, 3, 4, 5), dtype)
    for kind, name, order in (
        (nibabel.Nifti1Image, "a.nii.gz", ">"),
        (nibabel.Nifti2Image, "a.nii", "<"),
        (nibabel.Nifti1Pair, "a.hdr", "<"),
    ):
        assert_equal(gpukit.array("convert", save_nifti(gpukit, a, kind, name, endianness=order)), a)
        gpukit.run("convert", name, "-o", "b.nii.gz")
        result = nibabel.load(gpukit.folder / "b.nii.gz")
        assert_equal(np.asarray(result.dataobj).T, a)
        np.testing.assert_allclose(result.affine, OBLIQUE, atol=1e-5)
    assert axes_of(gpukit, "b.nii.gz") == ("TZYX", pytest.approx([1, 2, 0.5, 0.5]), ["s", "mm", "mm", "mm"])


@pytest.mark.parametrize("words", [words for words in MOVES if words.split()[0] not in ("slice", "pad", "transpose")])
def test_a_moved_volume_keeps_its_place(gpukit, words):
    options = ["--axes", "Y,X"] if words.startswith("convolve") else []
    sources = move(gpukit, words, save_nifti(gpukit, VOLUME), "b.nii", *options)
    expected = nibabel.affines.apply_affine(OBLIQUE, np.c_[sources[:, ::-1], [3] * 3])
    result = nibabel.load(gpukit.folder / "b.nii")
    assert result.header["qform_code"] == 1
    for affine in (result.get_sform(), result.get_qform()):
        got = nibabel.affines.apply_affine(affine, np.c_[POINTS[:, 1::-1], [3] * 3])
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("index", "voxel", "source"),
    [("2::3,::-1,5:", [1, 2, 1], [6, 17, 5]), ("4", [1, 2, 0], [1, 2, 4]), (":,7", [1, 2, 0], [1, 7, 2])],
)
def test_a_cropped_volume_keeps_its_place(gpukit, index, voxel, source):
    gpukit.run("slice", save_nifti(gpukit, VOLUME), index, "-o", "b.nii")
    result = nibabel.load(gpukit.folder / "b.nii")
    for affine in (result.get_sform(), result.get_qform()):
        np.testing.assert_allclose(affine @ [*voxel, 1], OBLIQUE @ [*source, 1], atol=1e-4)


def test_nifti_scaling_a_mean_over_time_and_bare_arrays(gpukit):
    a = random((4, 3, 5, 6), "int16")
    image = nibabel.Nifti1Image(a.T, OBLIQUE)
    image.header.set_slope_inter(0.5, 3)
    image.to_filename(gpukit.folder / "a.nii")
    assert_equal(gpukit.array("convert", "a.nii"), np.float32(a * 0.5 + 3))
    gpukit.run("eval", "mean(x, axis=T)", "a.nii", "-o", "b.nii")
    np.testing.assert_allclose(nibabel.load(gpukit.folder / "b.nii").affine, OBLIQUE, atol=1e-5)
    gpukit.run("slice", VOLUME, "2:", "--spacing", "2,0.5,0.25um", "-o", "c.nii")
    result = nibabel.load(gpukit.folder / "c.nii")
    assert ((result.affine @ [4, 2, 1, 1]).tolist(), result.header.get_xyzt_units()[0]) == ([1, 1, 6, 1], "micron")
    gpukit.run("convert", np.zeros((2, 40000), "uint8"), "-o", "d.nii")
    assert nibabel.load(gpukit.folder / "d.nii").shape == (40000, 2)
    gpukit.refuses((gpukit.folder / "a.nii").read_bytes()[:-1], "truncated")


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint16", "float16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(20, 30), (3, 20, 30), (2, 3, 20, 30)])
def test_mrc_types_and_shapes(gpukit, dtype, shape):
    a = random(shape, dtype)
    mrcfile.write(gpukit.folder / "a.mrc", a.astype(a.dtype.newbyteorder(">")), voxel_size=1.5)
    assert_equal(gpukit.array("convert", "a.mrc"), a)
    gpukit.run("convert", "a.mrc", "-o", "b.mrc")
    complaints = io.StringIO()
    assert mrcfile.validate(gpukit.folder / "b.mrc", complaints) or dtype == "float16", complaints.getvalue()
    with mrcfile.open(gpukit.folder / "b.mrc") as result:
        assert_equal(result.data, a)
        assert result.voxel_size.tolist() == (1.5, 1.5, 1.5)


@pytest.mark.parametrize("by_origin", [True, False])
def test_a_cropped_map_keeps_its_place(gpukit, by_origin):
    with mrcfile.new(gpukit.folder / "a.mrc", VOLUME) as file:
        file.voxel_size = (1, 2, 4)
        file.header.mapc, file.header.mapr, file.header.maps = 3, 1, 2
        if by_origin:
            file.header.origin = (10, 20, 30)
        else:
            file.nstart = (-5, 6, 7)
    assert axes_of(gpukit, "a.mrc") == ("YXZ", [2, 1, 4], ["angstrom"] * 3)
    gpukit.run("slice", "a.mrc", "Y=1:,X=2:,Z=3:", "-o", "b.mrc")
    with mrcfile.open(gpukit.folder / "b.mrc") as result:
        assert (result.voxel_size.tolist(), result.header.mapc) == ((1, 2, 4), 3)
        place = (result.header.origin.tolist(), result.nstart.tolist())
        assert place == (((12, 22, 42), (0, 0, 0)) if by_origin else ((0, 0, 0), (-2, 8, 8)))


def test_mrc_refuses_what_it_cannot_hold(gpukit):
    gpukit.fails(2, "convert", random((3, 4), "float64"), "-o", "a.mrc", saying="--dtype float32")
    gpukit.run("convert", VOLUME, "--spacing", "1,2,3nm", "-o", "a.mrc")
    assert axes_of(gpukit, "a.mrc")[1] == [10, 20, 30]
    gpukit.refuses((gpukit.folder / "a.mrc").read_bytes()[:-1], "truncated")


def save_cube(gpukit, name, steps, origin=(0, 0, 0)):
    affine = nibabel.affines.from_matvec(np.diag(steps), origin)
    nibabel.Nifti1Image(np.pad(np.ones((4, 4, 4), "uint8"), 4), affine).to_filename(gpukit.folder / name)


def test_sheared_voxels_get_no_false_size(gpukit):
    save_cube(gpukit, "a.nii", [1.0, 2, 3])
    gpukit.run("rotate", "a.nii", "--angle", 30, "--interp", "nearest", "-o", "b.nii")
    result = nibabel.load(gpukit.folder / "b.nii")
    np.testing.assert_allclose(result.header.get_zooms(), nibabel.affines.voxel_sizes(result.affine), rtol=1e-6)
    table = gpukit.array("measure", "b.nii")
    assert table["volume"] == pytest.approx(6 * table["size"]) and "sheared" in gpukit.notes


@pytest.mark.parametrize(
    ("steps", "origin", "saying"),
    [([-1.0, 2, 3], [11, 0, 0], "run opposite ways"), ([1.0, 2, 3], [0, 9, 0], "start in")],
)
def test_labels_must_lie_where_the_values_do(gpukit, steps, origin, saying):
    save_cube(gpukit, "labels.nii", [1.0, 2, 3])
    save_cube(gpukit, "values.nii", steps, origin)
    gpukit.fails(2, "measure", "labels.nii", "values.nii", saying=saying)
    save_cube(gpukit, "bare.nii", [1.0, 1, 1])
    assert gpukit.array("measure", "bare.nii", "values.nii", "--spacing", "3,2,1")["volume"] == pytest.approx(64 * 6)
    for name in ("own.ome.tif", "own.nii"):
        gpukit.run("label", "values.nii", "-o", name)
        assert gpukit.array("measure", name, "values.nii")["volume"] == pytest.approx(64 * 6)


def test_nifti_says_which_spacing_it_lacks(gpukit):
    gpukit.run("convert", random((5, 6)), "--spacing", "2,2mm", "--dims", "YX", "-o", "a.nii")
    gpukit.run("stack", "a.nii", "a.nii", "-o", "b.ome.tif")
    assert "axis 0 has no spacing" in gpukit.run("convert", "b.ome.tif", "--dims", "ZYX", "-o", "c.nii").stderr
