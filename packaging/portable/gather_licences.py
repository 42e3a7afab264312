"""Writes the folder of licences that goes with a shipped copy."""

import re
import shutil
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from library_shelf import Shelf

HERE = Path(__file__).resolve().parent
COMMON_TEXTS = Path("/usr/share/common-licenses")
# The packages whose headers or archives are in thimble's own files, as NOTICE lists them.
COMPILED_IN = frozenset(
    {
        *("libc6-dev", "libfmt-dev", "libhwy-dev", "libiberty-dev", "libjpeg62-turbo-dev", "libpng-dev"),
        *("libprotozero-dev", "libstdc++6", "libxxhash-dev", "libyaml-dev", "nlohmann-json3-dev", "zlib1g-dev"),
    }
)


def allowed_licences() -> dict[str, str]:
    lines = (HERE / "contents.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if not line.startswith("#"))


def write_licences(folder: Path, packages: Iterable[str], shelf: Shelf) -> set[str]:
    """Returns the source packages that must be offered with them, as NAME=VERSION."""
    allowed = allowed_licences()
    sources = {shelf.source_of(package): package for package in sorted(packages)}
    (folder / "texts").mkdir(parents=True)
    # The LGPL 3 is a supplement to the GPL 3, and asks for a copy of both.
    texts = {"Apache-2.0", "GPL-3", "LGPL-2.1", "LGPL-3"}
    lines = []
    for (name, version), package in sorted(sources.items()):
        if name not in allowed:
            raise SystemExit(f"error: {package} would be shipped, and {HERE}/contents.txt does not allow {name}")
        notices = shelf.notices_of(package).read_text()
        (folder / f"{name}.txt").write_text(notices)
        texts.update(re.findall(r"common-licenses/([\w.-]*\w)", notices))
        lines.append(f"{name:18}{version:28}{allowed[name]}\n")
    for text in texts:
        if (COMMON_TEXTS / text).exists():
            shutil.copyfile(COMMON_TEXTS / text, folder / "texts" / text)
    (folder / "contents.txt").write_text("".join(lines))
    shutil.copyfile(HERE / "README.md", folder / "README.md")
    return {f"{name}={version}" for name, version in sources if allowed[name].startswith("LGPL")}


def add_nanobind(folder: Path) -> None:
    nanobind = distribution("nanobind")
    (licence,) = (file for file in nanobind.files or [] if file.name == "LICENSE" and "dist-info" in str(file))
    (folder / "nanobind.txt").write_text(licence.read_text())
    with (folder / "contents.txt").open("a") as contents:
        contents.write(f"{'nanobind':18}{nanobind.version:28}BSD-3-Clause\n")
