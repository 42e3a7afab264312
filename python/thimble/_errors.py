import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Error(Exception):
    """Bad input or a failed operation. The message names the cause."""


class BudgetError(Error):
    """The work cannot be done inside the memory budget. `needed_bytes` is the smallest budget that works."""

    def __init__(self, message: str, needed_bytes: int) -> None:
        super().__init__(message)
        self.needed_bytes = needed_bytes

    def __reduce__(self) -> tuple[type["BudgetError"], tuple[str, int]]:
        return type(self), (str(self), self.needed_bytes)


class ModelWarning(UserWarning):
    """Something had to be assumed about a model. The words are the command's."""


def warn_of(messages: Iterable[str]) -> None:
    """For a constructor or a public function, whose caller the warnings then name."""
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=3)


@contextmanager
def naming(source: str | None) -> Iterator[None]:
    """Puts the source before the message of an Error that does not name it."""
    try:
        yield
    except Error as error:
        if source is not None and source not in str(error):
            error.args = (f"{source}: {error}",)
        raise
