"""Properties over arrays that Hypothesis draws, from a fixed seed."""

import numpy as np
import pytest
from harness import DTYPES, assert_equal
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

seeded = settings(max_examples=20, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)


def matrices(dtypes, **options):
    return arrays(st.sampled_from(dtypes), array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=12), **options)


def pictures(dtypes, channels):
    shapes = st.tuples(st.integers(1, 20), st.integers(1, 20), st.sampled_from(channels))
    return arrays(st.sampled_from(dtypes), shapes.map(lambda shape: shape[:2] if shape[2] == 1 else shape))


ANY = arrays(st.sampled_from(DTYPES), array_shapes(min_dims=0, max_dims=4, min_side=0))
LOSSLESS = {
    "npy": ANY,
    "npy.gz": ANY,
    "npz": ANY,
    "mat": matrices([dtype for dtype in DTYPES if dtype != "float16"]),
    "mat73": matrices([dtype for dtype in DTYPES if dtype != "float16"]),
    "csv": matrices(["float64", "complex128"]),
    "txt": matrices(["float64", "complex128"]),
    "mtx": matrices(["float64", "complex128"]),
    "png": pictures(["uint8", "uint16"], [1, 2, 3, 4]),
    "pam": pictures(["uint8", "uint16"], [1, 2, 3, 4]),
    "tif": pictures(DTYPES[1:], [1, 2, 3, 4]),
    "tga": pictures(["uint8"], [1, 2, 3, 4]),
    "bmp": pictures(["uint8"], [1, 3, 4]),
    "webp": pictures(["uint8"], [3]),
    "pfm": pictures(["float32"], [1, 3]),
}


@pytest.mark.parametrize("kind", LOSSLESS)
@seeded
@given(data=st.data())
def test_what_is_written_reads_back(gpukit, kind, data):
    a = data.draw(LOSSLESS[kind])
    gpukit.run("convert", a, "-o", f"a.{kind}")
    assert_equal(gpukit.array("convert", f"a.{kind}"), a)


@seeded
@given(a=matrices(["float64"], elements=st.floats(allow_nan=False), fill=st.just(0.0)))
def test_sparse_matrices_pass_through_both_formats(gpukit, a):
    sparse.save_npz(gpukit.folder / "a.npz", sparse.coo_array(a))
    gpukit.run("convert", "a.npz", "-o", "a.mtx")
    gpukit.run("convert", "a.mtx", "-o", "b.npz")
    assert_equal(sparse.load_npz(gpukit.folder / "b.npz").toarray(), a)


@settings(seeded, max_examples=200)
@given(
    a=matrices(["float64"], elements=st.floats(allow_nan=False)),
    separator=st.sampled_from([",", ", ", ";", "\t", "  ", "|"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n# remark\n"]),
    heading=st.sampled_from(["", "\ufeff", "Results, second run\n", "A title\n\n"]),
    dress=st.sets(st.sampled_from(["quotes", "commas", "header", "labels"])),
)
def test_a_dressed_table_equals_its_clean_twin(gpukit, a, separator, newline, heading, dress):
    commas = "commas" in dress and ("quotes" in dress or "," not in separator)
    rows = [[f"{value:.17e}".replace(".", "," if commas else ".") for value in row] for row in a]
    if "header" in dress:
        rows.insert(0, [f"x{i}" for i in range(a.shape[1])])
    if "labels" in dress:
        rows = [[f"row_{i}", *row] for i, row in enumerate(rows)]
    lines = [separator.join(f'"{cell}"' if "quotes" in dress else cell for cell in row) for row in rows]
    assert_equal(gpukit.read(heading + newline.join(lines)), np.asarray(a))
