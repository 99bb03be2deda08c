import numpy as np
import pytest
from harness import assert_equal, random, routes


@routes("concat")
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtypes", ["uint8 uint8 uint8", "int16 float32 bool", "complex64 float64 int8"])
def test_against_numpy(gpukit, route, axis, dtypes):
    arrays = []
    for length, dtype in zip((2, 0, 5), dtypes.split(), strict=True):
        shape = [3, 4, 7]
        shape[axis] = length
        arrays.append(random(shape, dtype))
    assert_equal(gpukit.compute(route, "concat", *arrays, "--axis", axis), np.concatenate(arrays, axis))


def test_tables_keep_their_names(gpukit):
    for name, text in {"a": "p,q\n1,2\n", "b": "p,q\n3,4\n", "c": "q,p\n5,6\n"}.items():
        gpukit.write(f"{name}.csv", text)
    assert gpukit.run("concat", "a.csv", "b.csv", "-o", "-", "--format", "csv").stdout == b"p,q\n1,2\n3,4\n"
    assert (
        gpukit.run("concat", "a.csv", "c.csv", "--axis", 1, "-o", "-", "--format", "csv").stdout
        == b"p,q,q,p\n1,2,5,6\n"
    )
    gpukit.fails(2, "concat", "a.csv", "c.csv", saying="columns of a.csv are p, q, but those of c.csv are q, p")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("bare.csv named.csv", "p,q\n5.5,6\n1,2\n"),
        ("named.csv bare.csv --axis 1", "p,q,column_3,column_4\n1,2,5.5,6\n"),
        ("bare.npy rows.csv --index id", "id,p,q\nrow_1,5.5,6\nk,1,2\n"),
        ("bare.npy rows.csv --index id --axis 1", "id,column_1,column_2,p,q\nk,5.5,6,1,2\n"),
    ],
)
def test_names_survive_beside_a_bare_array(gpukit, words, expected):
    for name, text in {"bare": "5.5,6\n", "named": "p,q\n1,2\n", "rows": "id,p,q\nk,1,2\n"}.items():
        gpukit.write(f"{name}.csv", text)
    np.save(gpukit.folder / "bare.npy", [[5.5, 6]])
    assert gpukit.run("concat", *words.split(), "-o", "-", "--format", "csv").stdout.decode() == expected


def test_shapes_must_agree(gpukit):
    gpukit.fails(2, "concat", np.ones((2, 3)), np.ones((2, 4)), saying="may differ only along axis 0")
    gpukit.fails(2, "concat", np.ones((2, 3)), np.ones(3), saying="may differ only along axis 0")
