"""What a forked child must do with objects that own the parent's threads."""

import ctypes


def abandon(owner: object) -> None:
    """Never destroy `owner`, even at exit: its destructor would wait for threads that are not there."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
