"""numpy, loaded on first use. That takes a fifth of a crawl's start, and a small crawl can do without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Cells", "Flags", "Hashes", "Octets", "np"]

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Hashes = NDArray[np.uint64]  # One row of two words a key.
    Cells = NDArray[np.int64]
    Flags = NDArray[np.bool_]
    Octets = NDArray[np.uint8]
else:

    class _Numpy:  # importlib's LazyLoader would be in the way of a script's own imports, on its own thread.
        def __getattr__(self, name: str) -> Any:
            return vars(self).setdefault(name, getattr(import_module("numpy"), name))

    np = _Numpy()
    Hashes = Cells = Flags = Octets = Any
