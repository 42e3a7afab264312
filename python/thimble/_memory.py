from collections.abc import Iterator
from contextlib import contextmanager

from thimble import _native


class MemoryUsage:
    """What measure_memory() has seen: so far inside its block, and in all after it. Sizes are those requested."""

    def __init__(self, _scope: _native.MemoryScope, /) -> None:
        self._scope = _scope

    @property
    def allocations(self) -> int:
        return self._scope.read()[0]

    @property
    def frees(self) -> int:
        """Of the blocks that were allocated inside."""
        return self._scope.read()[1]

    @property
    def allocated_bytes(self) -> int:
        return self._scope.read()[2]

    @property
    def freed_bytes(self) -> int:
        return self._scope.read()[3]

    @property
    def live_bytes(self) -> int:
        """Allocated inside, and not freed."""
        allocated, freed = self._scope.read()[2:4]
        return allocated - freed

    @property
    def peak_bytes(self) -> int:
        """The most that was live at once."""
        return self._scope.read()[4]

    @property
    def mapped_bytes(self) -> int:
        """Anonymous mmap that remains, touched or not. Python's small objects and thimble's arenas are there."""
        return self._scope.read()[5]

    @property
    def peak_mapped_bytes(self) -> int:
        return self._scope.read()[6]

    @property
    def peak_rss_bytes(self) -> int:
        """The peak resident set of the whole process, since it started."""
        return self._scope.read()[8]

    @property
    def not_seen(self) -> tuple[str, ...]:
        """A sentence for each known gap in the figures."""
        return tuple(self._scope.read()[7])

    def __repr__(self) -> str:
        allocations, _, allocated, freed, peak, _, peak_mapped, _, peak_rss = self._scope.read()
        return (
            f"<MemoryUsage peak {peak:,} bytes, live {allocated - freed:,}, {allocations:,} allocations; "
            f"mmap peak {peak_mapped:,} bytes; peak RSS of the process {peak_rss:,} bytes>"
        )


@contextmanager
def measure_memory() -> Iterator[MemoryUsage]:
    """Counts what the whole process allocates inside the `with` block, in any library and any thread.

    Freeing what was allocated before lowers nothing. Blocks may nest. It needs no LD_PRELOAD.
    """
    scope = _native.MemoryScope()
    try:
        yield MemoryUsage(scope)
    finally:
        scope.end()
