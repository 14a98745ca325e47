"""Sorts a module's segments into executables and constants."""

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.parts import PARAMETER_KEYS, Part
from collect_stats.model.report import KernelHost, ModuleComponentSizes, ModuleFacts
from collect_stats.read.binary.window import Source, narrow
from collect_stats.read.executables import gpu, recognise
from collect_stats.read.vmfb import member_names
from collect_stats.read.vmfb.bytecode import Requirements
from collect_stats.read.vmfb.container import Container, open_container
from collect_stats.read.vmfb.declarations import (
    LONGEST_STRING_BYTES,
    VendorFormats,
    has_inline_kernels,
    loads_executables,
    vendor_formats,
)
from collect_stats.read.vmfb.library import NeededLibrary, needed_library
from collect_stats.read.vmfb.parameters import NO_LOADS, Loads, read_loads

_SMALLEST_EXECUTABLE = 32


class ExecutableSegment(msgspec.Struct, frozen=True):
    name: str
    target: str
    size: int
    format: str | None  # None where only the name is known, and for a vendor's.
    data: bytes | None  # None there too, and where it is too large to read.


class Segments(msgspec.Struct, frozen=True):
    """A module's segments by what they are, with the bytes of all but the constants."""

    container: str
    file_bytes: int
    vm_bytes: int
    flatbuffer: bytes | None
    embedded_data_bytes: int
    zip_wrapper_bytes: int
    constants: tuple[Part, ...]
    executables: tuple[ExecutableSegment, ...]
    warnings: tuple[str, ...]
    library: NeededLibrary | None = None
    kernels_inside: KernelHost | None = None
    loads: Loads = NO_LOADS
    # For C, which has no FlatBuffer: its strings, each after its length as in bytecode.
    messages: bytes = b""
    requires: Requirements | None = None

    @property
    def sizes(self) -> ModuleComponentSizes:
        return ModuleComponentSizes(
            self.file_bytes,
            self.vm_bytes,
            sum([pool.bytes for pool in self.constants]),
            sum([executable.size for executable in self.executables]),
        )

    @property
    def overhead_bytes(self) -> int:
        remainder = self.sizes.remainder
        assert remainder is not None
        return remainder

    @property
    def dispatch_bytes_by_target(self) -> dict[str, int]:
        totals: dict[str, int] = {}
        for executable in self.executables:
            totals[executable.target] = totals.get(executable.target, 0) + executable.size
        return totals

    def facts(self, path: str) -> ModuleFacts:
        """What is known of the module without taking its executables apart."""
        return ModuleFacts(
            path,
            self.container,
            self.overhead_bytes,
            self.dispatch_bytes_by_target,
            warnings=self.warnings,
            parameter_bytes=self.loads.parameter_bytes,
            library_bytes=0,
            parameters=self.loads.parameters,
            requires=dict(self.requires) if self.requires else None,
        )


def read_segments(data: Source) -> Segments:
    container = open_container(data)
    if container.bytecode is None:
        return _by_member_names(container, len(data))
    flatbuffer = container.bytecode.data
    constants, executables, warnings = [], [], list(container.warnings)
    if container.bytecode.predates_known_versions:
        warnings.append(
            "is an IREE module from before October 2022, which is too old for its parts to be "
            "sure; compile it again with IREE 20230209 or later"
        )

    short = ((start, size) for start, size in container.embedded if size <= LONGEST_STRING_BYTES)
    strings = [flatbuffer[start : start + size] for start, size in short]
    vendors = vendor_formats(strings, flatbuffer)
    loads = read_loads(container, data)
    warnings += loads.warnings
    requires = None
    try:
        requires = container.bytecode.requirements()
    except FormatError as error:
        warnings.append(f"what it requires of a runtime is not known: {error}")

    vm_bytes, embedded_data_bytes = container.vm_bytes, 0
    for index, (start, size) in enumerate(container.embedded):
        segment = flatbuffer[start : start + size]
        if size >= _SMALLEST_EXECUTABLE and (found := recognise(segment)):
            executables.append(
                ExecutableSegment(f"[embedded {index}]", found[1], size, found[0], segment)
            )
            vm_bytes -= size
        elif vendors and (declared := vendors.of_unnamed(segment)):
            executables.append(ExecutableSegment(f"[embedded {index}]", declared, size, None, None))
            vm_bytes -= size
        else:
            embedded_data_bytes += size

    for name, start, size in container.external:
        if start in loads.external_tables:
            constants.append(Part(f"{PARAMETER_KEYS}: {name}", size, (), "key table"))
            continue
        window = narrow(data, start, size)
        if found := recognise(window):
            content = window[:] if size <= limits.PIECE_BYTES else None
            executables.append(ExecutableSegment(name, found[1], size, found[0], content))
            continue
        if vendors:
            is_named = container.kind == "zip"
            if declared := vendors.of_member(name) if is_named else vendors.of_unnamed(window):
                executables.append(ExecutableSegment(name, declared, size, None, None))
                continue
        constants.append(Part(name, size, (), "pool", offset=start))
        if member_names.suggests_executable(name) or gpu.has_header(window):
            warnings.append(
                f"{name} looks like an executable, but its content is of no known format; "
                f"its {size:,} bytes are counted as const"
            )

    library = needed_library(strings, flatbuffer, has_executables=bool(executables))
    kernels_inside, notes = unseen_kernels(vendors, flatbuffer, executables, constants)
    warnings += notes
    return Segments(
        container.kind,
        len(data),
        vm_bytes,
        flatbuffer,
        embedded_data_bytes,
        container.zip_wrapper_bytes(len(data)),
        tuple(constants),
        tuple(executables),
        tuple(warnings),
        library,
        kernels_inside,
        loads=loads,
        requires=requires,
    )


def unseen_kernels(
    vendors: VendorFormats | None,
    program: bytes,
    executables: list[ExecutableSegment],
    constants: list[Part],
) -> tuple[KernelHost | None, list[str]]:
    """The component that hides the kernels, if one does, and a warning if they cannot be listed."""
    warnings = []
    kernels_inside: KernelHost | None = None
    if vendors and (unknown := {each.target: None for each in executables if not each.format}):
        warnings.append(
            f"its {', '.join(unknown)} executables are of a format that is not known, "
            "so they are sized whole, without their kernels"
        )
    elif vendors and vendors.declared and loads_executables(program):
        kernels_inside = "const" if constants else "vm"
        warnings.append(
            f"its {', '.join(vendors.declared)} executables cannot be told from its data, so the "
            "size of its code is unknown"
        )
    elif not executables and has_inline_kernels(program):
        kernels_inside = "vm"
        warnings.append(
            "its kernels are inside the VM part (vmvx-inline), so the size of its code is unknown"
        )
    return kernels_inside, warnings


def _by_member_names(container: Container, file_bytes: int) -> Segments:
    constants, executables = [], []
    for name, start, size in container.external:
        if member_names.is_constant_pool(name):
            constants.append(Part(name, size, (), "pool", offset=start))
        elif target := member_names.target_by_name(name):
            executables.append(ExecutableSegment(name, target, size, None, None))
        else:
            raise FormatError(f"{container.warnings[0]}, and the member {name} is unknown")
    return Segments(
        container.kind,
        file_bytes,
        container.vm_bytes,
        None,
        0,
        0,
        tuple(constants),
        tuple(executables),
        tuple(container.warnings),
    )
