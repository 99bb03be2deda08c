"""The checks that stop `make packages` refuse what they should."""

import runpy
import subprocess

import pytest
from harness import ROOT

TOOLS = ROOT / "tools/packages"
pytestmark = pytest.mark.skipif(not TOOLS.exists(), reason="a bundle has no tools")


@pytest.fixture
def licences():
    return runpy.run_path(TOOLS / "licences.py")


@pytest.mark.parametrize("licence", ["GPL-2.0-or-later", "GPL-3.0-only", "AGPL-3.0-only", "MIT AND GPL-2.0-only", ""])
def test_the_gpl_is_refused(licences, licence):
    with pytest.raises(SystemExit, match="x265 is under"):
        licences["chosen_licence"]({"name": "x265", "license": licence}, licences["FOR_SHARED_LIBRARIES"])


def test_the_lgpl_is_only_for_shared_libraries(licences):
    gmp = {"name": "gmp", "license": "GPL-2.0-or-later OR LGPL-3.0-or-later"}
    assert licences["chosen_licence"](gmp, licences["FOR_SHARED_LIBRARIES"]) == "LGPL-3.0-or-later"
    with pytest.raises(SystemExit, match="gmp is under"):
        licences["chosen_licence"](gmp, licences["FOR_ANY_CODE"])


def test_a_newer_glibc_is_refused(tmp_path):
    def check(version):
        return subprocess.run([TOOLS / "check_glibc.sh", version, tmp_path], capture_output=True, text=True)

    assert "holds no program" in check("2.28").stderr
    source = "#include <unistd.h>\nint main() { char bytes[8]; return getentropy(bytes, 8); }"  # new in glibc 2.25
    subprocess.run(["g++", "-xc++", "-", "-o", tmp_path / "program"], input=source, text=True, check=True)
    assert check("2.100").returncode == 0
    refused = check("2.9")
    assert refused.returncode == 1
    assert "program needs GLIBC_2." in refused.stderr
