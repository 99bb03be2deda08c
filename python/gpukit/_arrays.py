"""How each library's arrays are lent to gpukit, and how arrays of the same kind are made for its results."""

import ast
import ctypes
import math
import os
import sys
from typing import Any

import numpy as np

from gpukit import _library
from gpukit._errors import UsageError

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # DLPack's, by NumPy's kind
_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
CODE_OF = {dtype: _CODES[dtype.kind] | dtype.itemsize << 11 | 1 << 16 for dtype in map(np.dtype, _NAMES.split())}
DTYPE_OF = {code: dtype for dtype, code in CODE_OF.items()}

_HOST, _CUDA, _MANAGED = 1, 2, 13  # DLPack's devices
_LEGACY_STREAM, _NO_WAITING = 1, -1

address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Host:
    """NumPy's arrays. The other kinds derive from it."""

    on_card = False
    stream: int | None = None
    lack_of_memory: tuple[type[Exception], ...] = (MemoryError,)  # what `empty` raises then

    def lend(self, array: Any, held: list[object]) -> int:
        """The address of a DLTensor, which is good for as long as `held` lasts."""
        try:
            capsule = array.__dlpack__()
        except (BufferError, TypeError):  # it is read-only, or its strides are no multiples of an element
            if any(stride % array.itemsize for stride in array.strides):
                array = array.copy()
            numbers = ctypes.c_int64 * array.ndim
            strides = numbers(*(stride // array.itemsize for stride in array.strides))
            tensor = _library.Tensor(
                array.ctypes.data, (_HOST, 0), array.ndim, CODE_OF[array.dtype], numbers(*array.shape), strides
            )
            held += array, tensor
            return ctypes.addressof(tensor)
        held.append(capsule)
        address: int = address_in(capsule, b"dltensor")
        return address

    def empty(self, shape: list[int], dtype: np.dtype[Any], aligned: bool) -> Any:
        """A step can fill an array directly only if that starts on a cache line."""
        if not aligned:
            return np.empty(shape, dtype)
        size = math.prod(shape) * dtype.itemsize
        room = np.empty(size + 64, np.uint8)
        return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)

    def sparse(self, matrix: Any) -> Any:
        return matrix


class Foreign(Host):
    """Any other array with DLPack, such as JAX's. It shows no stream and no allocator, so results are NumPy's."""

    def __init__(self, like: Any) -> None:
        self.stream = _LEGACY_STREAM if like.__dlpack_device__()[0] in (_CUDA, _MANAGED) else None

    def lend(self, array: Any, held: list[object]) -> int:
        if isinstance(array, np.ndarray):
            return super().lend(array, held)
        held.append(self.capsule_of(array))
        address: int = address_in(held[-1], b"dltensor")
        return address

    def capsule_of(self, array: Any) -> object:
        return array.__dlpack__(stream=self.stream)


class Torch(Foreign):
    def __init__(self, like: Any) -> None:
        self.torch, self.device, self.on_card = sys.modules["torch"], like.device, like.is_cuda
        self.stream = self.torch.cuda.current_stream(self.device).cuda_stream if self.on_card else None
        self.lack_of_memory = (MemoryError, self.torch.cuda.OutOfMemoryError)

    def capsule_of(self, array: Any) -> object:
        if array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
        return self.torch.utils.dlpack.to_dlpack(array.detach())

    def empty(self, shape: list[int], dtype: np.dtype[Any], aligned: bool) -> Any:
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype.name), device=self.device)


class CuPy(Foreign):
    on_card = True

    def __init__(self, like: Any) -> None:
        self.cupy, self.device = sys.modules["cupy"], like.device
        self.stream = self.cupy.cuda.get_current_stream(self.device.id).ptr

    def capsule_of(self, array: Any) -> object:
        with self.device:
            return array.__dlpack__(stream=_NO_WAITING)  # gpukit itself waits for the stream

    def empty(self, shape: list[int], dtype: np.dtype[Any], aligned: bool) -> Any:
        with self.device:
            return self.cupy.empty(shape, dtype)

    def sparse(self, matrix: Any) -> Any:
        from cupyx.scipy import sparse  # type: ignore[import-not-found]

        with self.device:
            return sparse.csr_matrix(matrix)


HOST = Host()


def kind_of(array: Any) -> Host:
    if isinstance(array, np.ndarray):
        return HOST
    for module, name, kind in (("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy)):
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return kind(array)
    return Foreign(array)


def give(graph: int, name: bytes, value: Any, held: list[object]) -> Host:
    """Sets an input of the graph, whatever it is. Returns the kind of arrays that it belongs to."""
    if isinstance(value, os.PathLike):
        _library.check(_library.set_file(graph, name, os.fsencode(value)))
        return HOST
    if hasattr(value, "tocsr"):
        return _give_sparse(graph, name, value, held)
    if hasattr(value, "filled") and np.ma.is_masked(value):
        value = np.where(value.mask, np.nan, value.data.astype(np.result_type(value.dtype, np.float32)))
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        value = np.asarray(value)
        if value.dtype.kind == "O":
            raise UsageError(f"{name.decode()} holds Python objects, but gpukit takes arrays of numbers.")
        if value.dtype.newbyteorder("=") not in CODE_OF:
            return _give_as_file(graph, name, value, held)
        value = value.astype(value.dtype.newbyteorder("="), copy=False)
    kind = kind_of(value)
    _library.check(_library.set_array(graph, name, kind.lend(value, held), kind.stream))
    return kind


def _give_as_file(graph: int, name: bytes, array: np.ndarray[Any, Any], held: list[object]) -> Host:
    """Tables and dates, which DLPack cannot carry, mean what they mean in a .npy file."""
    import tempfile  # here, since it takes milliseconds

    file = tempfile.NamedTemporaryFile(prefix=f"{name.decode()}-", suffix=".npy")  # noqa: SIM115
    held.append(file)
    np.save(file, array)
    file.flush()
    _library.check(_library.set_file(graph, name, os.fsencode(file.name)))
    return HOST


def _as_sparse(shape: Any, starts: Any, columns: Any, values: Any) -> _library.Sparse:
    addresses = (array.ctypes.data for array in (starts, columns, values))
    return _library.Sparse(ctypes.sizeof(_library.Sparse), *shape, *addresses, CODE_OF[values.dtype])


def _give_sparse(graph: int, name: bytes, given: Any, held: list[object]) -> Host:
    """CuPy's matrices pass through the host, where the solvers analyse them."""
    on_card = type(given).__module__.startswith("cupyx")
    matrix = (given.get() if on_card else given).tocsr()
    if matrix.ndim != 2 or matrix.dtype not in CODE_OF:
        raise UsageError(f"{name.decode()} is sparse, but is not a matrix of a type that gpukit supports.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = np.ascontiguousarray(matrix.data)
    if values.ctypes.data % 16:
        values = values.copy()
    parts = np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int32), values
    held.append(parts)
    _library.check(_library.set_sparse(graph, name, _as_sparse(matrix.shape, *parts)))
    return CuPy(given.data) if on_card else HOST


def take_sparse(graph: int, address: int, result: _library.Result) -> Any:
    from scipy import sparse  # type: ignore[import-untyped]

    shape = tuple(result.shape[:2])
    starts, columns = np.empty(shape[0] + 1, np.int64), np.empty(result.entries, np.int32)
    values = np.empty(result.entries, DTYPE_OF[result.dtype])
    _library.check(_library.store_sparse(graph, address, _as_sparse(shape, starts, columns, values)))
    return sparse.csr_array((values, columns, starts), shape)


def as_table(rows: np.ndarray[Any, Any], record: bytes) -> np.ndarray[Any, Any]:
    """From the bytes of its rows."""
    fields = [tuple(field) for field in ast.literal_eval(record.decode())]
    return rows.view(np.lib.format.descr_to_dtype(fields))[..., 0]
