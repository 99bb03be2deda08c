"""All that the package shows: a function for each of the library's operations, and a few that are written by hand."""

import inspect
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gpukit import _library
from gpukit._calls import Operation, last_report, release_memory
from gpukit._declarations import OPERATIONS, Declaration
from gpukit._errors import CLASSES, UsageError
from gpukit._graph import Graph

_OPERATIONS = {declaration.function: Operation(declaration) for declaration in OPERATIONS}


def _signature(declaration: Declaration) -> inspect.Signature:
    parameter = inspect.Parameter
    listed = declaration.parameters()
    kind: Any = parameter.POSITIONAL_ONLY if ("/", "", False) in listed else parameter.POSITIONAL_OR_KEYWORD
    parameters = []
    for name, _, optional in listed:
        if name == "*arguments":
            parameters.append(parameter("arguments", parameter.VAR_POSITIONAL))
        if name.startswith(("*", "/")):
            kind = parameter.KEYWORD_ONLY
        else:
            parameters.append(parameter(name, kind, default=None if optional else parameter.empty))
    return inspect.Signature([*parameters, parameter("settings", parameter.VAR_KEYWORD)])


def _function_for(operation: Operation) -> Callable[..., Any]:
    call = operation.call

    def function(*arguments: Any, **keywords: Any) -> Any:
        return call(arguments, keywords)

    function.__name__ = function.__qualname__ = operation.declaration.function
    function.__doc__ = operation.declaration.docstring()
    function.__signature__ = _signature(operation.declaration)  # type: ignore[attr-defined]
    return function


def read(path: str | os.PathLike[str], **settings: Any) -> Any:
    """The array in a file of any of gpukit's formats. A table whose columns have names is a structured array."""
    return _OPERATIONS["convert"].call((os.fspath(path),), settings)


def write(path: str | os.PathLike[str], array: Any, **settings: Any) -> None:
    """Writes an array in the format of the path's extension. The file appears whole or not at all."""
    _OPERATIONS["convert"].call((array,), {**settings, "out": path})


def factorize(matrix: Any, /, **options: Any) -> Callable[[Any], Any]:
    """A function that solves `matrix @ x = b`, and keeps the factors or the multigrid levels from one b to the next.

    They are made for the first b. The options are those of `sparse_solve`, and the matrix is copied.
    """
    recipe, inputs, _ = _OPERATIONS["sparse_solve"].recipe_for([matrix, 0], {**options, "keep_factors": True})
    if isinstance(matrix, str | os.PathLike):
        raise UsageError("factorize takes the matrix itself. Read it first, with gpukit.read.")
    own, side = list(inputs)[:2]
    copy = matrix.clone() if hasattr(matrix, "clone") else matrix.copy() if hasattr(matrix, "copy") else matrix
    del inputs[own]
    graph, lock = Graph(recipe), threading.Lock()
    lent_with_matrix: list[object] = []
    factorised_for: object = None

    # The factors belong to a plan, and that to one kind of b. So columns are solved one by one. Giving the graph its
    # matrix anew drops the factors, and is needed after a failure or for another kind of b.
    def solve(b: Any) -> Any:
        nonlocal factorised_for
        b = b if hasattr(b, "ndim") else np.asarray(b)
        if b.ndim == 2:
            columns = [solve(b[:, i]) for i in range(b.shape[1])]
            return _OPERATIONS["stack"].call((columns,), {"axis": 1})
        kind = type(b), b.dtype, b.shape
        with lock:
            reusable, factorised_for = factorised_for == kind, None
            if reusable:
                (x,) = graph.run({**inputs, side: b}, None, [])
            else:
                lent_with_matrix.clear()
                (x,) = graph.run({own: copy, **inputs, side: b}, None, lent_with_matrix)
            factorised_for = kind
            return x

    return solve


PUBLIC: dict[str, Any] = {
    **{name: _function_for(operation) for name, operation in _OPERATIONS.items()},
    **{operation.tuple.__name__: operation.tuple for operation in _OPERATIONS.values() if operation.tuple},
    **{each.__name__: each for each in (read, write, factorize, last_report, release_memory)},
    **{each.__name__: each for each in CLASSES},
}
for _each in PUBLIC.values():
    _each.__module__ = "gpukit"  # so that it is pickled by that name
PUBLIC["__version__"] = _library.version().decode()
