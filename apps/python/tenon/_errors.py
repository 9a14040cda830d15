"""An exception for each status of the C API that a program may want to tell apart."""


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
