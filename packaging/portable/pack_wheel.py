"""Makes a manylinux wheel of files that are already built, and has it audited."""

import json
import shutil
import sys
from pathlib import Path

from library_shelf import output_of
from scikit_build_core.build import prepare_metadata_for_build_wheel

# Ubuntu 22.04, and so JetPack 6, has glibc 2.35 and Python 3.10.
OLDEST_GLIBC = (2, 35)
PYTHON_TAG = "cp310-abi3"
# Below Python 3.12, nanobind keeps to the stable ABI only with its run-time part in a package of its own.
BACKEND = "nanobind-backend>=1.0"
LICENCES = "Apache-2.0 AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND LicenseRef-others-in-contents.txt"


def write_metadata(tree: Path, licences: Path, tag: str) -> Path:
    """Takes it from pyproject.toml, as `pip wheel` does, and adds what is true of this wheel alone."""
    info = tree / str(prepare_metadata_for_build_wheel(str(tree)))
    shutil.copytree(licences, info / "licenses/licences")
    added = [f"Requires-Dist: {BACKEND}", f"License-Expression: {LICENCES}"]
    files = sorted(path for path in licences.rglob("*") if path.is_file())
    added += [f"License-File: {path.relative_to(licences.parent)}" for path in files]
    for name in ("LICENSE", "NOTICE"):
        shutil.copyfile(name, info / "licenses" / name)
    header, _, description = (info / "METADATA").read_text().partition("\n\n")
    kept = [line for line in header.splitlines() if not line.startswith("License-Expression:")]
    (info / "METADATA").write_text("\n".join([*kept, *added, "", description]))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: thimble\nRoot-Is-Purelib: false\nTag: {tag}\n")
    return info


def audit(wheel: Path) -> None:
    report = json.loads(output_of(sys.executable, "-m", "auditwheel", "show", "--json", wheel))
    family, *glibc = report["overall_tag"].split("_")[:3]
    if family != "manylinux" or tuple(map(int, glibc)) > OLDEST_GLIBC:
        raise SystemExit(f"error: auditwheel does not pass {wheel.name}: {json.dumps(report, indent=1)}")
    output_of(sys.executable, "-m", "abi3audit", "--strict", "--verbose", wheel)
    print(f"auditwheel: {report['overall_tag']}", file=sys.stderr)


def pack_wheel(tree: Path, prefix: Path, licences: Path, machine: str, out: Path) -> None:
    """`tree` holds the package, and `prefix` what goes under the environment's own."""
    info = write_metadata(tree, licences, "{}-manylinux_{}_{}_{}".format(PYTHON_TAG, *OLDEST_GLIBC, machine))
    data = info.with_suffix(".data")
    shutil.copytree(prefix / "bin", data / "scripts")
    shutil.copytree(prefix / "libexec", data / "data/libexec")
    shutil.copytree(prefix / "share", data / "data/share", ignore=shutil.ignore_patterns("doc", "examples"))
    # A wheel that fails its audit never reaches `out`.
    output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", tree.parent, tree)
    (wheel,) = tree.parent.glob("*.whl")
    audit(wheel)
    shutil.move(wheel, out)
