"""Getting the most from the processor or the GPU at hand."""

import ctypes
import platform
import shutil
from functools import cache
from importlib.util import find_spec

import torch
from torch import nn

MALLOC_SETTINGS = {-1: 2**28, -2: 2**26, -3: 2**25}
"""glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in bytes."""


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. Getting them anew from the kernel costs a tenth of every pass."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)


@cache
def _cpu_has_bfloat16() -> bool:
    """oneDNN must agree: `ONEDNN_MAX_CPU_ISA=AVX2` turns it off."""
    onednn = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return onednn and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and _cpu_has_bfloat16()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def can_compile(device: torch.device) -> bool:
    """`torch.compile` needs Triton, a C compiler and a GPU from Volta on."""
    tools = device.type == "cuda" and find_spec("triton") and (shutil.which("gcc") or shutil.which("clang"))
    return bool(tools) and torch.cuda.get_device_capability(device) >= (7, 0)
