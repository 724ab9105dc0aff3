"""The standard modules that Windows lacks, with one message in place of their ImportError."""

import platform

from distopt.errors import DistoptError

__all__ = ["fcntl", "resource"]

try:
    import fcntl
    import resource
except ImportError:
    raise DistoptError(
        f"Running or opening a study needs a POSIX system such as Linux, not {platform.system()}. "
        "On Windows, install distopt inside WSL."
    ) from None
