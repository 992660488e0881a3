"""Errors that a user can act on. Each message is one line: the cause, then the cure."""


class SiamFDAError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(SiamFDAError, ValueError):
    """A frame, box, file or option that cannot be used."""


class PlanError(InputError):
    """A plan or checkpoint that is missing, damaged or of a newer format."""


class BackendError(SiamFDAError):
    """A backend, device or precision that this machine cannot offer."""


class NotInstalledError(BackendError):
    """A backend's libraries, or the driver or GPU under them, are absent."""


class NotOfferedError(BackendError):
    """A precision that this backend or plan does not have."""


class BuildError(BackendError):
    """A graph from which a backend could not build its engine."""


class DeviceError(SiamFDAError):
    """A loaded backend failed while running."""


class OutOfMemoryError(DeviceError):
    """The device has no memory left."""
