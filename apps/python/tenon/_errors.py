"""An exception for each status of the C API that a program may want to tell apart."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class Error(RuntimeError):
    """Any failure of Tenon's."""


class InputError(Error, ValueError):
    """A bad recipe, file, array or argument."""


class InputTypeError(InputError, TypeError):
    """An array holds something that is no number."""


class NotFittedError(InputError, AttributeError):
    """An estimator was used before `fit`."""


class UnavailableError(Error):
    """The device, or Tenon's library itself, cannot be used."""


class OutOfMemoryError(Error, MemoryError):
    """The job does not fit."""


class DivergedError(Error):
    """The loss or the weights are no longer finite."""


class StoppedError(Error):
    """The progress callback stopped the run."""


BY_STATUS: dict[int, type[Error]] = {
    1: InputError,
    2: UnavailableError,
    4: OutOfMemoryError,
    6: DivergedError,
    7: StoppedError,
}


@contextmanager
def reworded(names: Mapping[str, str]) -> Iterator[None]:
    """Puts the caller's own words for the core's in an error's message."""
    try:
        yield
    except Error as error:
        message = str(error)
        for theirs, own in names.items():
            message = message.replace(theirs, own)
        error.args = (message,)
        raise
