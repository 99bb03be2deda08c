"""A graph of one stage, which is built once and run for call after call."""

import contextlib
import ctypes
import math
import os
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

from gpukit import _library
from gpukit._arrays import CODE_OF, DTYPE_OF, HOST, Host, as_table, give, kind_of, take_sparse
from gpukit._errors import Note, OutOfMemoryError, UsageError
from gpukit._library import PLANNED, READY, RUNNING, check, failure

_PATIENCE = 50  # milliseconds between looks for Ctrl-C
_SMALL = 1 << 18  # bytes of inputs whose results are quicker copied than planned for
_ALWAYS_FITS = 64 << 20  # bytes of results that are not worth a look at the memory's size

Texts = tuple[tuple[str, str | None], ...]


class Recipe(NamedTuple):
    """All of a call but its arrays."""

    operation: str
    words: tuple[str, ...]
    options: Texts
    settings: Texts
    results: tuple[str, ...]  # "" is the main one
    path: str | None  # where the first goes, if to a file


def _options(texts: Texts) -> list[_library.Option]:
    return [_library.Option(name.encode(), None if text is None else os.fsencode(text)) for name, text in texts]


def _require_host_memory(size: int) -> None:
    """Linux may grant an array that it has no memory for, and then kills the process that fills it."""
    if size > _ALWAYS_FITS and size > (most := _library.host_memory_size()):
        raise OutOfMemoryError(
            f"the result needs {size / 2**30:,.2f} GiB of memory, but this process can have {most / 2**30:,.2f} GiB. "
            "Give a file's name as out."
        )


class Graph:
    handle: int | None = None
    built = False  # whether it has its stage

    def __init__(self, recipe: Recipe) -> None:
        handle = ctypes.c_void_p()
        check(_library.create(handle))
        self.handle, self.recipe = handle.value, recipe
        self.results: list[tuple[int, _library.Result]] = []
        for setting in _options(recipe.settings):
            check(_library.set_option(handle, setting))

    # At exit the library's memory is left to the system, since CUDA may be gone already.
    def __del__(self, destroy: Any = _library.destroy, is_finalizing: Any = sys.is_finalizing) -> None:
        if not is_finalizing():
            destroy(self.handle)

    def _add_stage(self) -> None:
        """Once the inputs have their names."""
        recipe = self.recipe
        words = (ctypes.c_char_p * len(recipe.words))(*map(os.fsencode, recipe.words))
        options = (_library.Option * len(recipe.options))(*_options(recipe.options))
        check(
            _library.add_stage(
                self.handle, b"result", recipe.operation.encode(), words, len(words), options, len(options)
            )
        )
        for name in recipe.results:
            path = None if self.results or recipe.path is None else os.fsencode(recipe.path)
            address = ctypes.c_void_p()
            check(_library.add_output(self.handle, f"result.{name}".rstrip(".").encode(), path, address))
            self.results.append((address.value or 0, _library.Result.from_address(address.value or 0)))
        self.built = True

    def run(self, inputs: dict[bytes, Any], out: Any, held: list[object]) -> list[Any]:
        """An array for each result, or None. `out` takes the first. `held` gets all that the library was lent."""
        handle = self.handle or 0
        kind, small = HOST, out is None and bool(inputs)
        try:
            for name, value in inputs.items():
                if type(value) is np.ndarray and value.dtype in CODE_OF:
                    small &= value.nbytes < _SMALL
                    if status := _library.set_array(handle, name, HOST.lend(value, held), None):
                        raise failure(status)
                    continue
                own, small = give(handle, name, value, held), False
                kind = own if kind is HOST or (own.on_card and not kind.on_card) else kind
            if not self.built:
                self._add_stage()
            arrays: list[Any] = [None] * len(self.results)
            if not small:
                check(_library.plan(handle))
                self._store(PLANNED, arrays, kind, out, held)
            while (status := _library.run(handle, _PATIENCE)) == RUNNING:
                pass
            if status:
                raise failure(status)
            notes = _library.notes()
            self._store(READY, arrays, kind, out, held)
        except BaseException:
            self._stop()
            raise
        for note in notes.decode(errors="replace").splitlines() if notes else ():
            warnings.warn(note, Note, stacklevel=4)
        return arrays

    def _stop(self) -> None:
        """The arrays must not be freed while the run still uses them, however often Ctrl-C is pressed."""
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                _library.cancel(self.handle)
                return

    def _store(self, state: int, arrays: list[Any], kind: Host, out: Any, held: list[object]) -> None:
        on_host = 0  # bytes of the arrays that are made here
        for number, (address, result) in enumerate(self.results):
            if result.state != state:
                continue
            record, own = result.record, kind
            if out is not None and number == 0:
                if record or result.entries >= 0:
                    raise UsageError("the result is a table or a sparse matrix, so out can only be a path.")
                array, own = out, kind_of(out)
            elif result.entries >= 0:
                arrays[number] = kind.sparse(take_sparse(self.handle or 0, address, result))
                continue
            else:
                own = HOST if record else kind
                shape, dtype = result.shape[: result.ndim], DTYPE_OF[result.dtype]
                if state == PLANNED and not own.on_card:
                    on_host += math.prod(shape) * dtype.itemsize
                    _require_host_memory(on_host)
                try:
                    array = own.empty(shape, dtype, state == PLANNED)
                except own.lack_of_memory as lack:
                    raise OutOfMemoryError(f"there is no memory for the result: {lack}") from None
            if status := _library.store(self.handle, address, own.lend(array, held), own.stream):
                raise failure(status)
            arrays[number] = as_table(array, record) if record else array
