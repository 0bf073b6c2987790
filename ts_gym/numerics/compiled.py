"""`@kernel`: Numba compilation that waits for the first call, so that importing stays quick."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from operator import attrgetter
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning. Kernels are
# inlined into their callers. Otherwise one would exist in several differently rounded copies, and
# a process would use whichever it happened to load first.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "forceinline": True,
    "error_model": "numpy",
}


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function = function
        self.options: dict[str, Any] = _OPTIONS | options
        update_wrapper(self, function)

    @cached_property
    def compiled(self) -> Any:
        import numba

        try:
            return numba.njit(self.function, cache=True, **self.options)
        except RuntimeError:  # a read-only install has nowhere to keep the cache
            return numba.njit(self.function, **self.options)

    # A property, not a method: a call then reaches Numba without a Python frame in between.
    __call__ = property(attrgetter("compiled"))

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when one kernel calls another."""
        import numba

        return numba.typeof(self.compiled)

    def __reduce__(self) -> str:
        return self.function.__qualname__


def kernel(function: Function) -> Function:
    """Compile a loop that writes into its arguments and allocates nothing.

    Without allocation Numba need not count references, which would cost more than a random draw.
    """
    return cast(Function, _Kernel(function, _nrt=False))


def rarely_called_kernel(function: Function) -> Function:
    """As `kernel`, but kept out of its callers' loops, and so with strict arithmetic."""
    return cast(Function, _Kernel(function, _nrt=False, forceinline=False, fastmath=False))


def allocating_kernel(function: Function) -> Function:
    """Compile a loop that creates arrays of its own."""
    return cast(Function, _Kernel(function, _nrt=True))
