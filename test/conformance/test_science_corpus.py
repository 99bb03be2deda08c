"""Public scientific files give what their formats' own Python libraries find in them."""

import json

import numpy as np
import pytest
from harness import CORPUS

EXPECTED = json.loads((CORPUS / "science/expected.json").read_text()) if CORPUS else {}
WORDS = [word for word in EXPECTED if "sigmf" not in word]


@pytest.mark.parametrize("word", WORDS or [pytest.param(None, marks=pytest.mark.skip("GPUKIT_CORPUS is not set"))])
def test_real_files(gpukit, word):
    expected, path = EXPECTED[word], f"{CORPUS}/science/{word}"
    got = gpukit.array("convert", path)
    assert (list(got.shape), got.dtype.name in expected["dtype"]) == (expected["shape"], True)
    values = got.ravel().view(got.real.dtype).astype(float)
    assert (np.isnan(values).sum(), np.isinf(values).sum()) == (expected["nan"], expected["inf"])
    i = np.arange(values.size)
    finite = np.where(np.isfinite(values), values, 0)
    weighted = finite @ ((1 + (i * i + 7919 * i) % 65521) / 65521)
    sums = [expected["sum"], expected["weighted"], expected["magnitude"]]
    allowed = expected["tolerance"] * expected["magnitude"]
    assert [finite.sum(), weighted, np.abs(finite).sum()] == pytest.approx(sums, rel=0, abs=allowed)

    facts = gpukit.json("info", path)["result"]
    assert all(facts[key] == expected[key] for key in {"dims", "unit"} & expected.keys())
    spacings = [np.array(each.get("spacing", facts["spacing"]), float) for each in (facts, expected)]
    np.testing.assert_allclose(*spacings, rtol=1e-5)
    assert expected.get("header", {}).items() <= (facts["header"] or {}).items()
