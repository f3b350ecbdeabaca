"""Asks a library itself whether a kernel exists, since that differs by release and target."""

import contextlib
import re
from collections.abc import Iterator

from pinsync_kernels.api import Unsupported


@contextlib.contextmanager
def unsupported_if_refused(pattern: str) -> Iterator[None]:
    """Only a refusal in these words is `Unsupported`. Any other error stays an error."""
    try:
        yield
    except (AssertionError, NotImplementedError, ValueError) as error:
        if re.search(pattern, str(error), re.IGNORECASE):
            raise Unsupported(str(error)) from error
        raise
