"""Makes the archive and the wheel of a finished build, for scripts/ship.

It leaves the licences for the Debian packages in STAGE/debian/licences, and lists the source packages that go with all
three in STAGE/sources.txt.
"""

import argparse
import shutil
from pathlib import Path

from carry_libraries import carry_libraries, elf_files
from gather_licences import COMPILED_IN, add_nanobind, write_licences
from library_shelf import Shelf, output_of
from pack_wheel import pack_wheel

# Not `blas`: OpenBLAS and its Fortran library are larger than all the rest.
COMPONENTS = ("runtime", "heif", "video", "watch", "library", "development")
# NVDEC's headers are compiled into FFmpeg.
IN_OUR_LIBRARIES = frozenset({"libffmpeg-nvenc-dev"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", required=True)
    parser.add_argument("--name", required=True, help="of the archive, and of the folder in it")
    for folder in ("build", "sysroot", "libraries", "stage", "out"):
        parser.add_argument(f"--{folder}", type=Path, required=True)
    options = parser.parse_args()
    shelf = Shelf(options.machine, options.sysroot, options.libraries)
    stage: Path = options.stage

    write_licences(stage / "debian/licences", COMPILED_IN, shelf)

    prefix = stage / options.name
    for component in COMPONENTS:
        output_of("cmake", "--install", options.build, "--strip", "--prefix", prefix, "--component", component)
    packages = (
        COMPILED_IN | IN_OUR_LIBRARIES | carry_libraries(elf_files(prefix), prefix / "libexec/thimble/lib", shelf)
    )
    sources = write_licences(prefix / "share/doc/thimble/licences", packages, shelf)
    archive = options.out / f"{options.name}.tar.gz"
    output_of("tar", "-czf", archive, "--sort=name", "--owner=0", "--group=0", "-C", stage, options.name)

    package = stage / "wheel/thimble"
    shutil.copytree("python/thimble", package, ignore=shutil.ignore_patterns("__pycache__"))
    module = package / "_native.abi3.so"
    output_of(f"{shelf.machine}-linux-gnu-strip", "-o", module, options.build / "python/thimble" / module.name)
    packages |= carry_libraries([module], package / "lib", shelf)
    sources |= write_licences(stage / "licences", packages, shelf)
    add_nanobind(stage / "licences")
    pack_wheel(package.parent, prefix, stage / "licences", shelf.machine, options.out)
    (stage / "sources.txt").write_text("".join(f"{source}\n" for source in sorted(sources)))


if __name__ == "__main__":
    main()
