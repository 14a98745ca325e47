"""The enums of a benchmark config. Configs store them by member name."""

from enum import Enum


class ModelSourceType(Enum):
    EXPORTED_LINALG_MLIR = "exported_linalg_mlir"
    EXPORTED_STABLEHLO_MLIR = "exported_stablehlo_mlir"
    EXPORTED_MHLO_MLIR = "exported_mhlo_mlir"
    EXPORTED_TFLITE = "exported_tflite"
    EXPORTED_TF = "exported_tf"
    EXPORTED_TF_V1 = "exported_tf_v1"
    EXPORTED_TF_V2 = "exported_tf_v2"
    EXPORTED_ONNX = "exported_onnx"
    EXPORTED_TORCH = "exported_torch"


# What a suite's model is, by its suffix.
SOURCE_TYPES = {
    ".mlir": ModelSourceType.EXPORTED_LINALG_MLIR,
    ".mlirbc": ModelSourceType.EXPORTED_LINALG_MLIR,
    ".onnx": ModelSourceType.EXPORTED_ONNX,
    ".pt2": ModelSourceType.EXPORTED_TORCH,
    ".tflite": ModelSourceType.EXPORTED_TFLITE,
}


class TargetBackend(Enum):
    LLVM_CPU = "llvm-cpu"
    CUDA = "cuda"
    ROCM = "rocm"
    VMVX = "vmvx"
    METAL_SPIRV = "metal-spirv"
    VULKAN_SPIRV = "vulkan-spirv"


class TargetABI(Enum):
    VMVX = "vmvx"
    HOST = "host"
    LINUX_GNU = "linux-gnu"
    LINUX_GNUEABIHF = "linux-gnueabihf"
    LINUX_ANDROID29 = "linux-android29"
    LINUX_ANDROID31 = "linux-android31"
    LINUX_ANDROID34 = "linux-android34"
    VULKAN_ANDROID30 = "android30"
    VULKAN_ANDROID31 = "android31"
    VULKAN_LINUX = "linux"
    EMSCRIPTEN = "emscripten"
    MACOS = "macos"
    EABIHF = "none-eabihf"


class DeviceArchitecture(Enum):
    VMVX_GENERIC = ("cpu", "vmvx", "generic")
    HOST = ("cpu", "host", "native")
    X86_64_GENERIC = ("cpu", "x86_64", "generic")
    X86_64_CASCADELAKE = ("cpu", "x86_64", "cascadelake")
    ARMV7_A_GENERIC = ("cpu", "armv7-a", "generic")
    ARMV7E_M_CORTEX_M4 = ("cpu", "armv7e-m", "cortex-m4")
    ARMV8_A_GENERIC = ("cpu", "armv8-a", "generic")
    ARMV8_2_A_GENERIC = ("cpu", "armv8.2-a", "generic")
    ARMV9_A_GENERIC = ("cpu", "armv9-a", "generic")
    RV64_GENERIC = ("cpu", "riscv_64", "generic")
    RV32_GENERIC = ("cpu", "riscv_32", "generic")
    WASM32_GENERIC = ("cpu", "wasm_32", "generic")
    CUDA_SM70 = ("gpu", "cuda", "sm_70")
    CUDA_SM80 = ("gpu", "cuda", "sm_80")
    ROCM_GFX942 = ("gpu", "rocm", "gfx942")
    METAL_GENERIC = ("gpu", "metal", "generic")
    VULKAN_GENERIC = ("gpu", "vulkan", "generic")
    MALI_VALHALL = ("gpu", "mali", "valhall")
    VALHALL_MALI = ("gpu", "valhall", "mali")
    ADRENO_GENERIC = ("gpu", "adreno", "generic")
    ARM_VALHALL = ("gpu", "valhall", "", "arm")
    QUALCOMM_ADRENO = ("gpu", "adreno", "", "qualcomm")
    NVIDIA_AMPERE = ("gpu", "ampere", "", "nvidia")
    NVIDIA_PASCAL = ("gpu", "pascal", "", "nvidia")

    def __init__(
        self, kind: str, architecture: str, microarchitecture: str, vendor: str = ""
    ) -> None:
        self.kind = kind
        self.architecture = architecture
        self.microarchitecture = microarchitecture
        self.vendor = vendor

    def __str__(self) -> str:
        return "-".join(filter(None, (self.vendor, self.architecture, self.microarchitecture)))


def member_name(member: Enum | str) -> str:
    """The name of a member. One that these enums lack is already its name."""
    return member if isinstance(member, str) else member.name
