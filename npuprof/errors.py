"""Every error that npuprof raises on purpose. Messages name the cause, then the remedy."""


class NpuprofError(Exception):
    """Base of all npuprof errors."""


class InputError(NpuprofError):
    """A file, table or option cannot be used as given."""


class StorageError(NpuprofError):
    """A profile or an output file cannot be read or written."""


class CollectError(NpuprofError):
    """A runtime, compiler or device is missing, or failed."""


class DeadlineError(CollectError):
    """A vendor's tool took too long, and was stopped."""

    def __str__(self) -> str:
        return f"{super().__str__()} If it needs longer, raise the limit with --set timeout_s=SECONDS."
