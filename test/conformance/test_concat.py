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


def test_shapes_must_agree(gpukit):
    gpukit.fails(2, "concat", np.ones((2, 3)), np.ones((2, 4)), saying="may differ only along axis 0")
    gpukit.fails(2, "concat", np.ones((2, 3)), np.ones(3), saying="may differ only along axis 0")
