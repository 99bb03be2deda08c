"""gpukit.h, through ctypes. That releases the GIL for each call."""

import ctypes
import json
import os
import sys
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from gpukit._errors import BY_STATUS, Error, OutOfMemoryError

RUNNING = 1
PLANNED, READY = 1, 2


class Tensor(ctypes.Structure):
    """DLTensor. The type's code, bits and lanes are one number here, from the lowest byte up."""

    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", c_uint32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


class Sparse(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("rows", c_int64),
        ("columns", c_int64),
        ("row_starts", c_void_p),
        ("entry_columns", c_void_p),
        ("values", c_void_p),
        ("dtype", c_uint32),
    )


class Result(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("state", c_int),
        ("dtype", c_uint32),
        ("ndim", c_int32),
        ("shape", POINTER(c_int64)),
        ("entries", c_int64),
        ("record", c_char_p),
    )


_library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libgpukit.so.0"))


def _function(name: str, *arguments: Any, gives: Any = c_int) -> Any:
    function = getattr(_library, f"gpukit_{name}")
    function.argtypes, function.restype = arguments, gives
    return function


version, operations, message, notes, report = (
    _function(name, gives=c_char_p) for name in ("version", "operations", "message", "notes", "report")
)
add_wheels = _function("add_wheels", c_char_p)
release_memory = _function("release_memory")
host_memory_size = _function("host_memory_size", gives=c_int64)
create = _function("create", POINTER(c_void_p))
destroy = _function("destroy", c_void_p, gives=None)
set_option = _function("set", c_void_p, Option)
set_array = _function("set_array", c_void_p, c_char_p, c_void_p, c_void_p)
set_sparse = _function("set_sparse", c_void_p, c_char_p, POINTER(Sparse))
set_file = _function("set_file", c_void_p, c_char_p, c_char_p)
add_stage = _function("add_stage", c_void_p, c_char_p, c_char_p, POINTER(c_char_p), c_size_t, POINTER(Option), c_size_t)
add_output = _function("add_output", c_void_p, c_char_p, c_char_p, POINTER(c_void_p))
plan = _function("plan", c_void_p)
run = _function("run", c_void_p, c_int)
cancel = _function("cancel", c_void_p)
store = _function("store", c_void_p, c_void_p, c_void_p, c_void_p)
store_sparse = _function("store_sparse", c_void_p, c_void_p, POINTER(Sparse))

DECLARATIONS: dict[str, list[dict[str, Any]]] = json.loads(operations())


def failure(status: int) -> Error:
    """For this thread's last call."""
    text = message().decode(errors="replace")
    hoarders = [call for name, call in _GIVING_MEMORY_BACK.items() if name in sys.modules]
    if BY_STATUS[status] is OutOfMemoryError and "GPU" in text and hoarders:
        text += f" Other libraries keep memory that they have freed, until: {'; '.join(hoarders)}"
    return BY_STATUS[status](text)


def check(status: int) -> None:
    if status:
        raise failure(status)


_GIVING_MEMORY_BACK = {"torch": "torch.cuda.empty_cache()", "cupy": "cupy.get_default_memory_pool().free_all_blocks()"}

for _folder in sys.path:
    if os.path.isdir(os.path.join(_folder, "nvidia")):
        check(add_wheels(os.fsencode(os.path.abspath(os.path.join(_folder, "nvidia")))))
