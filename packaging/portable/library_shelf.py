"""Finds the library of a name, and the Debian package that answers for it."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@dataclass(frozen=True)
class Library:
    path: Path
    package: str


@dataclass(frozen=True)
class Shelf:
    """What scripts/ship has unpacked and built for one architecture."""

    machine: str
    sysroot: Path
    rebuilt: Path

    def find(self, soname: str) -> Library:
        """Our own build comes before Debian's."""
        for path in self.rebuilt.glob(f"*/usr/lib/{soname}"):
            return Library(path.resolve(), (path.parents[2] / "package").read_text().strip())
        for folder in ("usr/lib", "lib"):
            path = self.sysroot / folder / f"{self.machine}-linux-gnu" / soname
            if path.exists():
                return Library(path.resolve(), self.query("--search", path).partition(":")[0])
        raise SystemExit(f"error: {soname} is needed, and is not in {self.sysroot}")

    def source_of(self, package: str) -> tuple[str, str]:
        """The name and the version of its source package."""
        name, version = self.query("--show", "--showformat=${source:Package} ${source:Version}", package).split()
        return name, version

    def notices_of(self, package: str) -> Path:
        return self.sysroot / "usr/share/doc" / package / "copyright"

    def query(self, *arguments: object) -> str:
        return output_of("dpkg-query", f"--admindir={self.sysroot}/var/lib/dpkg", *arguments)
