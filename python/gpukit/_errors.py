"""An exception for each kind of failure that the command's report has."""


class Error(Exception):
    """The base of all of gpukit's failures. `kind` is the report's `error.kind`."""

    kind: str


class FileError(Error, OSError):
    """A file could not be read or written."""

    kind = "file"


class OutOfMemoryError(Error, MemoryError):
    """The job does not fit in the memory of the host or the GPU."""

    kind = "memory"


class DeviceError(Error):
    """The GPU failed, or a library could not be opened."""

    kind = "device"


class UsageError(Error, ValueError):
    """A wrong call, or shapes and types that do not fit the function."""

    kind = "usage"


class AnswerError(Error):
    """There is no trustworthy answer, as for a singular system or a failed `verify`."""

    kind = "answer"


class NoGpuError(Error):
    """A GPU was asked for, but none can be used."""

    kind = "no_gpu"


class CancelledError(Error):
    """The job was stopped. Ctrl-C raises KeyboardInterrupt instead."""

    kind = "interrupted"


class Note(UserWarning):
    """Something had to be assumed, or was left out."""


BY_STATUS = dict(
    enumerate([FileError, OutOfMemoryError, DeviceError, UsageError, AnswerError, NoGpuError, CancelledError], start=2)
)
CLASSES = [Error, *BY_STATUS.values(), Note]
