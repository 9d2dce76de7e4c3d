"""Keeps the machine code that Numba makes, in place of its own `cache=True`.

Numba's cache watches only the function's own file, so it keeps old values of constants and functions from other files.
It also trusts its files, and fails or crashes on a damaged one.
"""

import gc
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from dse.cache import digest, load, read_checked, store, write_checked

_SETTINGS: Any = numba.config  # whose fields are set at run time
_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^\s*(?:from (dse[\w.]*) import (\([^)]*|.*)|import (dse[\w.]*))", re.M)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Act as `numba.njit(cache=True)`, but see an edit to any module that the function's module imports too."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Beside the bytecode, the code survives a change of DSE_CACHE. The interpreter takes long to compile.
        folder = Path(_SETTINGS.CACHE_DIR or Path(function.__code__.co_filename).with_name("__pycache__"))
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        is_writable = folder.is_dir() and os.access(folder, os.W_OK)
        dispatcher, code_digest = numba.njit(**options)(function), _imports_digest(function.__module__)
        return keep_machine_code(dispatcher, "numba", code_digest, folder if is_writable else None)

    return decorate


def keep_machine_code(dispatcher: Any, kind: str, code_digest: str, folder: Path | None = None) -> Any:
    """Have a Numba function keep its machine code in `folder`, or else among the cache's entries of this kind."""
    if not _SETTINGS.DISABLE_JIT:
        name = f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__qualname__}"
        dispatcher._cache = _MachineCode(name, kind, code_digest, folder)
        dispatcher._compiler.compile = _without_collecting()(dispatcher._compiler.compile)
    return dispatcher


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector, which otherwise takes a quarter of Numba's time and frees little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _MachineCode(NullCache):
    def __init__(self, name: str, kind: str, code_digest: str, folder: Path | None) -> None:
        self._name, self._kind, self._code_digest, self._folder = name, kind, code_digest, folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        key, path = self._place(signature, context)
        content = read_checked(path, key) if path else load(self._kind, key)
        return CompileResult._rebuild(context, *pickle.loads(content)) if content else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses in this process
            return
        key, path = self._place(signature, result.target_context)
        content = numba.core.serialize.dumps(result._reduce())
        if path:
            write_checked(path, key, content)
        else:
            store(self._kind, key, content)

    def _place(self, signature: Any, context: Any) -> tuple[str, Path | None]:
        """Return the key, and the file in the folder. New code replaces old code there, so the folder stays small."""
        variant = digest(self._name, str(signature), repr(context.codegen().magic_tuple()), sys.version)
        libraries = (numba.__version__, llvmlite.__version__, np.__version__)
        path = self._folder / f"{self._name}.{variant}.numba" if self._folder else None
        return digest(variant, self._code_digest, *libraries), path


@cache
def _imports_digest(module: str) -> str:
    """Return a digest of a module's source, and of every module of ours that it imports, directly or not."""
    texts: dict[Path, str] = {}
    pending = [module]
    while pending:
        base = _ROOT.joinpath(*pending.pop().split("."))
        for path in (base.with_suffix(".py"), base / "__init__.py"):
            if path not in texts and path.is_file():
                texts[path] = path.read_text(encoding="utf-8")
                for package, names, whole in _IMPORT.findall(texts[path]):
                    pending += [package or whole, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return digest(*(texts[path] for path in sorted(texts)))
