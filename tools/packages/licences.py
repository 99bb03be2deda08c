"""Lists and copies the licences of what the packages take from a conda environment, and refuses any unknown one."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

GCC_RUNTIME = "GPL-3.0-only WITH GCC-exception-3.1"

# As conda-forge spells them. The LGPL and CeCILL-C are only for shared libraries, which a user can replace.
FOR_ANY_CODE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "bzip2-1.0.6",
    "curl",
    "HPND",
    "IJG AND BSD-3-Clause AND Zlib",
    "LicenseRef-fitsio",
    "MIT",
    "MPL-2.0",
    "Zlib",
    "zlib-acknowledgement",
    GCC_RUNTIME,
}
FOR_SHARED_LIBRARIES = FOR_ANY_CODE | {
    "CECILL-C",
    "LGPL-2.0-only",
    "LGPL-2.1-only",
    "LGPL-2.1-or-later",
    "LGPL-3.0-or-later",
}

COMPILED_IN = [
    "cli11",
    "dlpack",
    "eigen",
    "fast_float",
    "fmt",
    "libgcc-devel_linux-64",
    "libstdcxx-devel_linux-64",
    "nlohmann_json",
    "spdlog",
    "tomlplusplus",
]

# Parts whose own text gives another licence than conda-forge's record of their package does.
CORRECTIONS = {"dlpack": "Apache-2.0", "libgpukit-quadmath.so.0": "LGPL-2.1-or-later"}

Package = dict[str, Any]


def chosen_licence(package: Package, accepted: set[str]) -> str:
    for choice in package.get("license", "").split(" OR "):
        if choice in accepted:
            return str(choice)
    sys.exit(
        f"{package['name']} is under '{package.get('license')}', which gpukit's packages may not carry. "
        "Choose builds that do without it, in environment.txt."
    )


def copy_texts(conda: Path, package: Package, folder: Path) -> None:
    if package["license"] == GCC_RUNTIME:  # GCC's many packages share one text
        shutil.copy(conda / "share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION", folder / "GCC-exception-3.1")
        return
    shutil.copytree(Path(package["extracted_package_dir"], "info/licenses"), folder / package["name"])
    if package["name"] == "pugixml":  # its package only names the licence, whose text ends this header
        shutil.copy(conda / "include/pugixml.hpp", folder / "pugixml")


def write(conda: Path, libraries: dict[Path, str], folder: Path) -> None:
    """`libraries` gives, for each file of the environment that is shipped, its name in the packages."""
    packages = {
        record["name"]: record for record in map(json.loads, map(Path.read_text, conda.glob("conda-meta/*.json")))
    }
    owners = {conda / file: package for package in packages.values() for file in package["files"]}
    parts = [("compiled in", packages[name], chosen_licence(packages[name], FOR_ANY_CODE)) for name in COMPILED_IN]
    for source, name in sorted(libraries.items()):
        parts.append((name, owners[source], chosen_licence(owners[source], FOR_SHARED_LIBRARIES)))

    folder.mkdir(parents=True, exist_ok=True)
    rows = ["file\tconda-forge package\tversion\tbuild\tlicence\tsource\n"]
    for name, package, recorded in parts:
        licence = CORRECTIONS.get(name, CORRECTIONS.get(package["name"], recorded))
        home = json.loads(Path(package["extracted_package_dir"], "info/about.json").read_text())["home"]
        rows.append("\t".join([name, package["name"], package["version"], package["build"], licence, home]) + "\n")
    (folder / "SOURCES").write_text("".join(rows))
    for package in {package["name"]: package for _, package, _ in parts}.values():
        copy_texts(conda, package, folder)
    # The LGPL 3 and GCC's exception are written as additions to the GPL 3.
    for text in ("GPL-3", "LGPL-2.1"):
        shutil.copy(Path("/usr/share/common-licenses", text), folder)
