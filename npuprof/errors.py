"""Every error that npuprof raises on purpose. Messages name the cause, then the remedy."""


class NpuprofError(Exception):
    """Base of all npuprof errors."""


class InputError(NpuprofError):
    """A file, table or option cannot be used as given."""


class StorageError(NpuprofError):
    """A profile or an output file cannot be read or written."""


class CollectError(NpuprofError):
    """A runtime, compiler or device is missing, or failed."""
