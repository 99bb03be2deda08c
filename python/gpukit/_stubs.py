"""Prints the package's type stubs, which the wheel carries as __init__.pyi."""

from gpukit._declarations import OPERATIONS, SETTINGS, Declaration
from gpukit._errors import CLASSES

_HEAD = """import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, overload

from typing_extensions import Unpack

{errors}

Input: TypeAlias = Any  # an array of NumPy, CuPy or PyTorch, a sparse matrix, or a path
__version__: str

class _Settings(TypedDict, total=False):
{settings}

def read(path: str | os.PathLike[str], **settings: Unpack[_Settings]) -> Any: ...
def write(path: str | os.PathLike[str], array: Input, **settings: Unpack[_Settings]) -> None: ...
def factorize(matrix: Input, /, **options: Any) -> Callable[[Any], Any]: ...
def last_report() -> dict[str, Any]: ...
def release_memory() -> None: ..."""


def _stub(declaration: Declaration, returns: str, results: str | None) -> str:
    """`results` replaces the parameter of that name."""
    parameters = []
    for name, annotation, optional in declaration.parameters():
        typed = f"{name}: {annotation}{' | None = None' * optional}" if annotation else name
        parameters.append(results if name == "results" and results else typed)
    parameters.append("**variables: Any" if "NAME=" in declaration.words else "**settings: Unpack[_Settings]")
    return f"def {declaration.function}({', '.join(parameters)}) -> {returns}:\n    {declaration.docstring()!r}"


def main() -> None:
    errors = "\n".join(f"from gpukit._errors import {each.__name__} as {each.__name__}" for each in CLASSES)
    print(_HEAD.format(errors=errors, settings="\n".join(f"    {n}: {o.annotation}" for n, o in SETTINGS.items())))
    for declaration in OPERATIONS:
        if not declaration.results:
            print(_stub(declaration, "dict[str, Any]" if declaration.reports_only else "Any", None))
            continue
        print(
            f"class {declaration.result_type}(NamedTuple):",
            *(f"    {name}: Any" for name in declaration.results),
            sep="\n",
        )
        print("@overload", _stub(declaration, declaration.result_type, "results: None = None"), sep="\n")
        print("@overload", _stub(declaration, "Any", "results: str | Sequence[str]"), sep="\n")


if __name__ == "__main__":
    main()
