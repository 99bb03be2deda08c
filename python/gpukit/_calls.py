"""From a function's arguments to a command's words and options, and from its results to what it returns."""

import contextlib
import json
import os
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpukit import _library
from gpukit._arrays import CODE_OF
from gpukit._declarations import SETTINGS, Declaration
from gpukit._errors import UsageError
from gpukit._graph import Graph, Recipe

# Graphs that no thread is running, the most recently used last. Each keeps its plan, and on a GPU its kernels.
_idle: dict[object, Graph | None] = {}
_MOST_IDLE = 16
os.register_at_fork(after_in_child=_idle.clear)


def last_report() -> dict[str, Any]:
    """This thread's last call, as the command's --json reports it: what ran where and why, and how long it took."""
    report: dict[str, Any] = json.loads(_library.report())
    return report


def release_memory() -> None:
    """Gives back the memory of the host and the GPU that gpukit keeps for its next calls."""
    _idle.clear()
    _library.check(_library.release_memory())


def as_text(value: Any, whole: bool = False) -> str:
    """As it would be typed. With `whole`, a float such as 50.0 is an integer, as R gives them."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, slice):
        return ":".join("" if part is None else as_text(part) for part in (value.start, value.stop, value.step))
    if isinstance(value, np.dtype | type):
        return str(np.dtype(value).name)
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0):
        rows = any(isinstance(item, list | tuple | np.ndarray) for item in value)
        return (";" if rows else ",").join(as_text(item, whole) for item in value)
    if isinstance(value, float | np.floating):
        number = float(value)
        return str(int(number)) if whole and number.is_integer() and abs(number) < 2**53 else repr(number)
    return "..." if value is ... else str(value).removeprefix("torch.")


def _is_index(value: Any) -> bool:
    return isinstance(value, int | slice | tuple | np.integer) or value is ...


class Operation:
    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        self.tuple: Any = None
        if declaration.results:
            self.tuple = namedtuple(declaration.result_type, declaration.results, module="gpukit")  # type: ignore[misc]
        self.all_results = tuple(declaration.results) or (() if declaration.reports_only else ("",))
        self.plain_names = [] if declaration.words or declaration.leading else [n.encode() for n in declaration.inputs]

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # Arrays alone need no more thought, and such calls may be so small that it would count.
        if not keywords and 0 < len(arguments) == len(self.plain_names) and str not in map(type, arguments):
            key: object = self
            inputs, out, chosen = dict(zip(self.plain_names, arguments, strict=True)), None, None
            graph = _idle.pop(key, None) or Graph(self.recipe_for(arguments, {})[0])
        else:
            chosen = keywords.get("results")
            recipe, inputs, out = self.recipe_for(arguments, keywords)
            key = recipe
            graph = _idle.pop(key, None) or Graph(recipe)
        try:
            arrays = graph.run(inputs, out, [])
        finally:
            if graph.built and inputs:  # without inputs, a stage may have read a file for its options
                _idle[key] = graph
            if len(_idle) > _MOST_IDLE:
                for stale in list(_idle)[:-_MOST_IDLE]:
                    with contextlib.suppress(KeyError):  # another thread was quicker
                        del _idle[stale]
        if not arrays:
            return last_report()["result"]
        if len(arrays) == 1 and not isinstance(chosen, list | tuple):
            return arrays[0]
        return self.tuple(*arrays) if chosen is None else tuple(arrays)

    def recipe_for(self, arguments: Iterable[Any], keywords: dict[str, Any]) -> tuple[Recipe, dict[bytes, Any], Any]:
        """Also gives the arrays by their names in the graph, and the array for the main result."""
        declaration, keywords, arguments = self.declaration, dict(keywords), list(arguments)
        inputs: dict[bytes, Any] = {}

        def word_for(value: Any, name: str) -> str:
            if isinstance(value, str):
                return value
            inputs[name.encode()] = value
            return name

        for leading in declaration.leading:
            if arguments and leading.keyword not in keywords:
                keywords[leading.keyword] = arguments.pop(0)
        if declaration.words.endswith("A...") and len(arguments) == 1 and isinstance(arguments[0], list | tuple):
            arguments = list(arguments[0])
        if declaration.words.endswith("INDEX") and len(arguments) > 1 and _is_index(arguments[-1]):
            index = arguments[-1]
            arguments[-1] = ",".join(map(as_text, index)) if isinstance(index, tuple) else as_text(index)
        names = () if declaration.words else declaration.inputs
        words = [word_for(each, names[i] if i < len(names) else f"array{i + 1}") for i, each in enumerate(arguments)]

        out, chosen = keywords.pop("out", None), keywords.pop("results", None)
        options: list[tuple[str, str | None]] = []
        settings: list[tuple[str, str | None]] = []
        for keyword, value in keywords.items():
            option = declaration.options.get(keyword) or SETTINGS.get(keyword)
            if option is None and "NAME=" in declaration.words:
                number = type(value) in (int, float, complex, bool)  # as in NumPy, these do not widen an array's type
                words.append(f"{keyword}={value if number else word_for(value, f'array_{keyword}')}")
            elif option is None:
                raise UsageError(declaration.complaint_about(keyword))
            elif value is not None and not (value is False and option.may_stand_alone):
                if option.type == "array":
                    text: str | None = word_for(value, keyword)
                else:
                    text = None if value is True and option.may_stand_alone else as_text(value, whole=True)
                (options if keyword in declaration.options else settings).append((option.name, text))

        path = as_text(out) if isinstance(out, str | os.PathLike) else None
        if isinstance(out, np.ndarray) and not (out.flags.writeable and out.flags.aligned and out.dtype in CODE_OF):
            raise UsageError("out must be writable and aligned, and hold numbers in this machine's byte order.")
        if out is not None and (declaration.reports_only or not (path or hasattr(out, "__dlpack__"))):
            raise UsageError(
                "this function has no result, so it takes no out."
                if declaration.reports_only
                else f"out takes an array or a path, not {type(out).__name__}."
            )
        results = self.all_results[:1] if path else self.all_results
        if chosen is not None:
            results = (chosen,) if isinstance(chosen, str) else tuple(chosen)
        recipe = Recipe(declaration.name, tuple(words), tuple(options), tuple(settings), results, path)
        return recipe, inputs, None if path else out
