"""Copies the libraries that programs need into a folder beside them, and points the programs there.

`auditwheel repair` cannot do this for us. It would hide the command behind a Python launcher, whose memory counts
towards the budget, and it has no path from libexec/ to the package, which depends on Python's version.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from library_shelf import Shelf, output_of

# Every manylinux system has these.
OF_THE_SYSTEM = ("ld-linux", "libc.so", "libm.so", "libgcc_s.so", "libstdc++.so", "libz.so")
# `thimble watch` opens it by this name. Only thimble's own programs load it, so it can clash with no other.
KEEPS_ITS_NAME = "libcurl.so.4"
# ARM kernels have pages of 4, 16 (Raspberry Pi 5) or 64 KiB.
LARGEST_PAGE_BYTES = {"x86_64": 4096, "aarch64": 65536}


def elf_files(folder: Path) -> list[Path]:
    def is_elf(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return [path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink() and is_elf(path)]


def carried_name(soname: str) -> str:
    """A process has one library of each name, and the one that loads thimble may also want the system's."""
    return soname if soname == KEEPS_ITS_NAME else soname.replace(".so", "-thimble.so", 1)


def carry_libraries(users: Iterable[Path], folder: Path, shelf: Shelf) -> set[str]:
    """Returns the Debian packages of what it copied. A file that needs nothing is left as it was linked."""

    def patch(path: Path, *change: str) -> None:
        output_of("patchelf", "--page-size", LARGEST_PAGE_BYTES[shelf.machine], *change, path)

    packages = set()
    waiting = list(users)
    folder.mkdir()
    while waiting:
        user = waiting.pop()
        dynamic = output_of("readelf", "--dynamic", user).splitlines()
        needed = [line.partition("[")[2].rstrip("]") for line in dynamic if "(NEEDED)" in line]
        carried = [soname for soname in needed if not soname.startswith(OF_THE_SYSTEM)]
        for soname in carried:
            copy = folder / carried_name(soname)
            if not copy.exists():
                library = shelf.find(soname)
                packages.add(library.package)
                shutil.copyfile(library.path, copy)
                output_of(f"{shelf.machine}-linux-gnu-strip", "--strip-unneeded", copy)
                patch(copy, "--set-soname", copy.name)
                waiting.append(copy)
            patch(user, "--replace-needed", soname, copy.name)
        if carried:
            patch(user, "--set-rpath", str(Path("$ORIGIN", os.path.relpath(folder, user.parent))))
    return packages
