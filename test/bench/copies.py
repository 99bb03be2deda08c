"""devinfo and bandwidth beside CuPy."""

import statistics
import sys

import cupy as cp
import numpy as np
from measure import Row, report
from on_card import device_time

PROPERTIES = {
    "total_memory_bytes": "totalGlobalMem",
    "multiprocessors": "multiProcessorCount",
    "memory_bus_bits": "memoryBusWidth",
    "l2_cache_bytes": "l2CacheSize",
    "max_texture_1d": "maxTexture1D",
    "max_texture_2d": "maxTexture2D",
    "max_texture_3d": "maxTexture3D",
    "max_texture_1d_layered": "maxTexture1DLayered",
    "max_texture_2d_layered": "maxTexture2DLayered",
    "constant_memory_bytes": "totalConstMem",
    "shared_memory_per_block_bytes": "sharedMemPerBlock",
    "shared_memory_per_multiprocessor_bytes": "sharedMemPerMultiprocessor",
    "registers_per_block": "regsPerBlock",
    "warp_size": "warpSize",
    "max_threads_per_multiprocessor": "maxThreadsPerMultiProcessor",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_block_size": "maxThreadsDim",
    "max_grid_size": "maxGridSize",
    "texture_alignment_bytes": "textureAlignment",
    "surface_alignment_bytes": "surfaceAlignment",
    "copy_engines": "asyncEngineCount",
    "integrated": "integrated",
    "host_memory_mapping": "canMapHostMemory",
    "ecc_enabled": "ECCEnabled",
    "unified_addressing": "unifiedAddressing",
    "managed_memory": "managedMemory",
    "compute_preemption": "computePreemptionSupported",
    "cooperative_launch": "cooperativeLaunch",
    "pci_domain": "pciDomainID",
    "pci_bus": "pciBusID",
    "pci_device": "pciDeviceID",
}


def properties():
    theirs, attributes = cp.cuda.runtime.getDeviceProperties(0), cp.cuda.Device(0).attributes
    expected = {field: theirs[name] for field, name in PROPERTIES.items() if name in theirs} | {
        "name": theirs["name"].decode(),
        "compute_capability": f"{theirs['major']}.{theirs['minor']}",
        "max_pitch_bytes": attributes["MaxPitch"],
        "clock_mhz": attributes["ClockRate"] / 1e3,
        "memory_clock_mhz": attributes["MemoryClockRate"] / 1e3,
        "concurrent_copy_and_kernel": attributes["GpuOverlap"],
        "kernel_time_limit": attributes["KernelExecTimeout"],
        "single_to_double_ratio": attributes["SingleToDoublePrecisionPerfRatio"],
    }
    ours = report("devinfo")["devices"][0]
    equal = sum(
        ours[field] == (list(value) if isinstance(value, tuple) else value) for field, value in expected.items()
    )
    yield Row(
        "`devinfo --json`",
        f"{len(expected)} fields",
        "CuPy's properties",
        f"{equal} equal",
        "all",
        equal == len(expected),
    )


def peer_rates(size):
    """From fresh memory that has been written, as gpukit's is."""
    cp.get_default_pinned_memory_pool().free_all_blocks()
    host, a, b = cp.cuda.alloc_pinned_memory(size), cp.ones(size, "uint8"), cp.zeros(size, "uint8")
    np.frombuffer(host, "uint8")[:] = 1
    return [
        size / 1e9 / device_time(lambda: a.data.copy_from_host_async(host.ptr, size), 3),
        size / 1e9 / device_time(lambda: a.data.copy_to_host_async(host.ptr, size), 3),
        2 * size / 1e9 / device_time(lambda: b.data.copy_from_device_async(a.data, size), 50),
    ]


def rates():
    ours, theirs = [], []
    for _ in range(5):
        ours.append([row["gb_per_s"] for row in report("bandwidth --direction h2d,d2h,d2d")["measurements"]])
        theirs.append(peer_rates(256 << 20))
    print(ours, theirs, file=sys.stderr)
    for i, name in enumerate(["h2d", "d2h", "d2d"]):
        rate, peer = (statistics.median(turn[i] for turn in turns) for turns in (ours, theirs))
        off = rate / peer - 1
        yield Row(
            f"`bandwidth`, {name}, 256 MiB",
            f"{rate:.1f} GB/s",
            f"CuPy, by events, {peer:.1f} GB/s",
            f"{off:+.1%}",
            "within 3%",
            abs(off) <= 0.03,
        )
