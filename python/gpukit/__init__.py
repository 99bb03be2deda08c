"""gpukit's operations on NumPy, CuPy and PyTorch arrays.

Each command is a function here: `gpukit.matmul(a, b)`, `gpukit.sparse_solve(A, b, tol=1e-10)`.
`dir(gpukit)` lists them.
"""

# The library is opened, and the functions are made from its declarations, only when a name is first asked for.
# So importing starts no thread and no GPU, and a process may still fork.


def _publish() -> list[str]:
    from gpukit import _functions

    globals().update(_functions.PUBLIC, __all__=sorted(_functions.PUBLIC.keys() - {"__version__"}))
    return sorted(globals())


def __getattr__(name: str) -> object:
    if (name.startswith("_") and name not in ("__all__", "__version__")) or name not in _publish():
        raise AttributeError(f"module 'gpukit' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return _publish()
