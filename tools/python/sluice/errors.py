# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The library's failures as exceptions."""

import errno
from collections.abc import Collection, Iterable


class Error(RuntimeError):
    """Carries the library's message."""


class InvalidArgument(Error, ValueError):
    """A model, an input or an option is wrong."""


class NoSuchFile(Error, FileNotFoundError):
    """A model, its external data or a device does not exist."""


class OutOfMemory(Error, MemoryError):
    """The model does not fit the limit."""


class Unsupported(Error, NotImplementedError):
    """The model is valid, but uses something that Sluice does not compute."""


_CLASSES = {
    errno.EINVAL: InvalidArgument,
    errno.EOVERFLOW: InvalidArgument,
    errno.ERANGE: InvalidArgument,
    errno.ENOENT: NoSuchFile,
    errno.ENOMEM: OutOfMemory,
    errno.EOPNOTSUPP: Unsupported,
}


def from_errno(code: int, message: str) -> Error:
    return _CLASSES.get(code, Error)(message)


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise InvalidArgument(f"the model has no {kind} {name!r}; it has {list(known)}")
