"""What a zip member's name suggests. Names are the user's to choose, so content comes first."""

import re

_CPU_TARGETS = {
    "x86_64": "x86_64",
    "x86_32": "x86_32",
    "riscv_64": "riscv64",
    "riscv_32": "riscv32",
    "arm_64": "aarch64",
    "arm_32": "arm32",
    "wasm_32": "wasm32",
    "wasm_64": "wasm64",
}
_OTHER_TARGETS = {
    "vmvx_bytecode_fb": "vmvx",
    "vulkan_spirv_fb": "vulkan",
    "vulkan_spirv_fb_ptr": "vulkan",
    "vulkan_spirv_bda_v1": "vulkan",
    "cuda_nvptx_fb": "cuda",
    "rocm_hsaco_fb": "rocm",
    "metal_msl_fb": "metal",
    "webgpu_wgsl_fb": "webgpu",
}
_CPU = r"(?:^|_)(?:embedded_elf|system_(?:elf|dll|dylib|wasm))_(\w+)\.(?:so|dll|dylib|wasm)$"
_OTHER = rf"(?:^|_)({'|'.join(_OTHER_TARGETS)}|gfx[0-9a-f]+)(?:_\d+)?\.(?:fb|bin)$"
_ANY_EXECUTABLE = r"\.(?:so|dll|dylib|wasm|fb)$|_dispatch_\d+_|_linked_|_fb(?:_\d+)?\.bin$"


def is_constant_pool(name: str) -> bool:
    return re.search(r"_const(_\d+)?\.bin$", name) is not None


def target_by_name(name: str) -> str | None:
    """The target, if this is how a known release names an executable."""
    if match := re.search(_CPU, name):
        known = (target for arch, target in _CPU_TARGETS.items() if match[1].startswith(arch))
        return next(known, match[1])
    if match := re.search(_OTHER, name):
        return _OTHER_TARGETS.get(match[1], "rocm")
    return None


def target_by_format(executable_format: str) -> str | None:
    """The target of a format such as `embedded-elf-x86_64`, in which a member's name ends."""
    stem = executable_format.replace("-", "_")
    return target_by_name(f"{stem}.so") or target_by_name(f"{stem}.fb")


def suggests_executable(name: str) -> bool:
    """Whether a name may be an executable's, even of a format that does not exist yet."""
    if name == "module.fb" or is_constant_pool(name):
        return False
    return bool(re.search(_ANY_EXECUTABLE, name) or target_by_name(name))
