"""The iree-compile flags that select a target. They suit IREE 20241104 and 3.x."""

import re
from collections.abc import Iterator

from benchmark_defs.enums import DeviceArchitecture, TargetABI, TargetBackend

ROCM_TARGET_FLAG = "--iree-rocm-target"
# The flag's name up to IREE 3.10. Which one a compiler takes is asked of the compiler.
OLD_ROCM_TARGET_FLAG = "--iree-hip-target"

LINK_STATIC_FLAG = "--iree-llvmcpu-link-static"
STATIC_LIBRARY_FLAG = "--iree-llvmcpu-static-library-output-path"

# Firmware has no loader, so its kernels are linked in, and it saves on 64-bit arithmetic.
_FIRMWARE_FLAGS = (
    "--iree-llvmcpu-target-float-abi=hard",
    "--iree-llvmcpu-link-embedded=false",
    LINK_STATIC_FLAG,
    f"{STATIC_LIBRARY_FLAG}=kernels.o",
    "--iree-stream-resource-index-bits=32",
    "--iree-vm-target-index-bits=32",
)
_BACKENDS_FLAG, _DEVICE_FLAG = "--iree-hal-target-backends", "--iree-hal-target-device"
_LOCAL_BACKENDS_FLAG = "--iree-hal-local-target-device-backends"
_CPU_FLAGS = ("--iree-llvmcpu-target-cpu", "--iree-llvmcpu-target-cpu-features")
_CPUS = {
    "x86_64": ("x86_64", ()),
    "armv7-a": ("armv7a", ()),
    "armv7e-m": ("armv7em", ()),
    "armv8-a": ("aarch64", ()),
    "armv8.2-a": ("aarch64", ("target-cpu-features=+v8.2a",)),
    "armv9-a": ("aarch64", ("target-cpu-features=+v9a",)),
    "riscv_64": ("riscv64", ("target-abi=lp64d", "target-cpu-features=+m,+a,+f,+d,+c")),
    "riscv_32": ("riscv32", ("target-abi=ilp32", "target-cpu-features=+m,+f")),
    "wasm_32": ("wasm32", ("link-embedded=false",)),
}
_GENERIC_CPU_NAMES = {"riscv_64": "generic-rv64", "riscv_32": "generic-rv32"}
_VULKAN_GPUS = ("valhall", "adreno", "ampere", "pascal")


def target_flags(backend: TargetBackend, device: DeviceArchitecture, abi: TargetABI) -> list[str]:
    flags = [f"{_BACKENDS_FLAG}={backend.value}"]
    if backend is TargetBackend.LLVM_CPU and device is DeviceArchitecture.HOST:
        flags.append("--iree-llvmcpu-target-cpu=host")
    elif backend is TargetBackend.LLVM_CPU and device.architecture in _CPUS:
        machine, extras = _CPUS[device.architecture]
        cpu = _GENERIC_CPU_NAMES.get(device.architecture, device.microarchitecture)
        options = (f"target-triple={machine}-unknown-{abi.value}", f"target-cpu={cpu}", *extras)
        flags += [f"--iree-llvmcpu-{option}" for option in options]
        if abi is TargetABI.EABIHF:
            flags += _FIRMWARE_FLAGS
    elif backend is TargetBackend.VULKAN_SPIRV:
        names = (device.architecture, device.microarchitecture)
        flags += [f"--iree-vulkan-target={gpu}" for gpu in _VULKAN_GPUS if gpu in names]
    elif backend is TargetBackend.CUDA:
        flags.append(f"--iree-cuda-target={device.microarchitecture or device.architecture}")
    elif backend is TargetBackend.ROCM:
        flags.append(f"{ROCM_TARGET_FLAG}={device.microarchitecture}")
    elif backend is TargetBackend.METAL_SPIRV:
        flags.append("--iree-metal-compile-to-metallib=false")
    return flags


def flag_name(flag: str) -> str:
    name = "--" + flag.partition("=")[0].lstrip("-")
    return ROCM_TARGET_FLAG if name == OLD_ROCM_TARGET_FLAG else name


def with_overrides(defaults: list[str], chosen: list[str]) -> list[str]:
    """`chosen` after the `defaults` that it does not set itself."""
    names = {name for name, _ in _owned(chosen)}
    if _DEVICE_FLAG in names:
        names.add(_BACKENDS_FLAG)
        defaults = [*_local_backends(defaults, chosen), *defaults]
    # Where the CPU or its features are `host`, IREE crashes on any other value for the other.
    if _chooses_host(chosen) or (_chooses_host(defaults) and names.intersection(_CPU_FLAGS)):
        names.update(_CPU_FLAGS)
    return [*(word for name, word in _owned(defaults) if name not in names), *chosen]


def _local_backends(defaults: list[str], chosen: list[str]) -> list[str]:
    """The CPU back ends of `defaults`, as flags for the device `local`, which has none itself."""
    devices = " ".join(word for name, word in _owned(chosen) if name == _DEVICE_FLAG)
    if not re.search(r"\blocal\b", devices):
        return []
    backends = " ".join(word for name, word in _owned(defaults) if name == _BACKENDS_FLAG)
    named = re.findall(r"llvm-cpu|vmvx(?:-inline)?", backends)
    return [f"{_LOCAL_BACKENDS_FLAG}={backend}" for backend in named]


def _owned(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each word with the name of its flag, since a flag's value may be the word after it."""
    for before, word in zip(["", *words], words, strict=False):
        is_value = before.startswith("-") and "=" not in before and not word.startswith(("-", "@"))
        yield flag_name(before if is_value else word), word


def owners(words: list[str]) -> list[str]:
    """The name of the flag that each word belongs to."""
    return [name for name, _ in _owned(words)]


def _chooses_host(flags: list[str]) -> bool:
    values = (word.rpartition("=")[2] for name, word in _owned(flags) if name in _CPU_FLAGS)
    return "host" in values
