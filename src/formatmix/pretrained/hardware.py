"""Which device and number format to use. Where there is no GPU this is decided without importing torch."""

import gc
import sys
from functools import cache
from pathlib import Path

from formatmix.core.errors import InputError

INT8 = "int8"
_DTYPES = ("float32", "bfloat16", "float16", INT8)
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def device_name(device: str | None, *, here: bool = True) -> str:
    """`cpu`, `cuda` or `cuda:N`; by default CUDA where there is any. With `here`, this machine must have it."""
    if device is None:
        return "cuda" if _gpus() else "cpu"
    name = device.lower()
    kind, colon, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not index.isdecimal())):
        raise InputError(f"unknown device {device!r}: choose cpu, cuda or cuda:N")
    if here and kind == "cuda" and int(index or 0) >= _gpus():
        raise InputError(f"the device is {name}, but torch finds {_gpus()} CUDA devices here: try --device cpu")
    return name


def roomiest_device(needed_bytes: int, *, within: str | None = None) -> str:
    """The GPU with the most free memory if that is enough, and else `cpu`. `within` is a device that the user chose."""
    chosen = device_name(within)
    if chosen == "cpu":
        return chosen
    candidates = [f"cuda:{index}" for index in range(_gpus())] if chosen == "cuda" else [chosen]
    free, roomiest = max((_free_bytes(device), device) for device in candidates)
    return roomiest if free >= needed_bytes else "cpu"


def _free_bytes(device: str) -> int:
    import torch

    try:
        return int(torch.cuda.mem_get_info(device)[0])
    except RuntimeError:
        # Even asking takes some memory, which a full GPU does not have.
        return 0


def dtype_name(dtype: str | None, device: str) -> str:
    """By default bfloat16 on a GPU and on a CPU with instructions for it, and float32 on other CPUs."""
    if dtype is None:
        return "bfloat16" if device != "cpu" or _BFLOAT16_FLAGS & cpu_flags() else "float32"
    if dtype.lower() not in _DTYPES:
        raise InputError(f"unknown dtype {dtype!r}: choose {', '.join(_DTYPES)}")
    if dtype.lower() == INT8 and device != "cpu":
        raise InputError("int8 is for formatmix's own engine on a CPU; on a GPU, serve a quantised checkpoint")
    return dtype.lower()


def release_gpu_memory() -> None:
    """Make room for another process. torch keeps the memory that a closed model no longer uses."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def _gpus() -> int:
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def cpu_flags() -> set[str]:
    """The words of Linux's description of the processor: its maker and its instructions."""
    info = Path("/proc/cpuinfo")
    return set(info.read_text().split()) if info.exists() else set()
