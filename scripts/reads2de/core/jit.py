"""Compile kernels with numba and cache them outside the installation, which may be read-only."""

import ast
import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from filelock import FileLock
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from reads2de.core.cache import get_cache_root
from reads2de.core.files import compute_checksum, compute_digest

_NUMBA_CONFIG: Any = numba.config


def kernel[Function: Callable[..., Any]](
    *, allocates: bool = True, **options: Any
) -> Callable[[Function], Function]:
    """Return `numba.njit` with a disk cache, no GIL, and numpy's rules for division by zero.

    The cached code is invalidated by a change to the kernel's module or to any module of the same
    distribution that it imports, directly or not. Import there the named tuples that it takes.
    `allocates=False` turns off reference counting, for a kernel that creates and returns no array.
    """

    def decorate(function: Function) -> Function:
        defaults: Any = {"nogil": True, "error_model": "numpy", "_nrt": allocates}
        dispatcher = numba.njit(**defaults | options)(function)
        digest = _compute_source_digest(function.__module__)
        previous = _NUMBA_CONFIG.CACHE_DIR, _NUMBA_CONFIG.CACHE_LOCATOR_CLASSES
        _NUMBA_CONFIG.CACHE_DIR = str(get_cache_root() / f"kernels/{function.__name__}-{digest}")
        _NUMBA_CONFIG.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
        with suppress(RuntimeError):  # the cache is not writable, so every process compiles
            dispatcher._cache = _VerifiedCache(function)
        _NUMBA_CONFIG.CACHE_DIR, _NUMBA_CONFIG.CACHE_LOCATOR_CLASSES = previous
        return cast(Function, dispatcher)

    return decorate


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper that allocates nothing, to be inlined into the kernels that call it."""
    # Unlike njit, this does not compile the helper again for each literal argument.
    options = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))


class _VerifiedCache(FunctionCache):
    """numba's cache with a checksum, since corrupt machine code would crash the process.

    The lock keeps concurrent jobs from saving different signatures under one file number.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        directory = Path(self.cache_path)
        with suppress(OSError), FileLock(directory / "lock"):
            checksum_path = directory / "checksum"
            if checksum_path.exists() and checksum_path.read_bytes() == self._compute_checksum():
                # The public method first imports all of numba's compiler and SciPy, in 0.5 s.
                rtsys.initialize(target_context)
                return self._load_overload(sig, target_context)
            for path in directory.glob("*.nb?"):
                path.unlink()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError), FileLock(Path(self.cache_path, "lock")):
            super().save_overload(sig, data)
            Path(self.cache_path, "checksum").write_bytes(self._compute_checksum())

    def _compute_checksum(self) -> bytes:
        paths = sorted(Path(self.cache_path).glob("*.nb?"))
        return compute_digest([compute_checksum(path) for path in paths]).encode()


@functools.cache
def _compute_source_digest(module_name: str) -> str:
    """Digest a module and its transitive imports; numba itself checks only the kernel's file."""
    checksums: dict[str, str] = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        source = getattr(sys.modules.get(name), "__file__", None)
        if source and name not in checksums:
            checksums[name] = compute_checksum(Path(source))
            if name != __name__:
                pending += _list_imports(Path(source), module_name.partition(".")[0])
    return compute_digest(sorted(checksums.items()), numba.__version__, _NUMBA_CONFIG.BOUNDSCHECK)


@functools.cache
def _list_imports(source: Path, package: str) -> list[str]:
    """Return the names, modules or not, that `source` imports eagerly from `package`."""
    imports = []
    for node in ast.parse(source.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom) and not node.is_lazy:
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}", *(f"{node.module}.{name}" for name in names)]
            imports += [name for name in names if name.partition(".")[0] == package]
    return imports
