"""The keys that vm-c loads, found by following its segments to the calls of `io_parameters`."""

import re
from collections.abc import Iterator, Sequence

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source
from collect_stats.read.vmfb import parameters
from collect_stats.read.vmfb.parameters import Loads, ParameterCall, Rodata

# A .vmfb keeps smaller data inside its FlatBuffer, and so in the VM part.
SMALLEST_POOL = 4096
_IMPORT = rb'IREE_VM_NATIVE_IMPORT_\w{1,16},\s*+\{\s*+"([\w.]++)"'
# A function gives each value a variable of its own, but uses those that hold references again.
_STATEMENT = rb"""(?x)
    \b(?P<target>v\d++) \s*+=\s*+ (?:
        v\d++ -> (?P<table>rodata_buffers|imports) ;
      | & (?P<base>v\d++) \[ (?P<index>\d{1,9}) \] ; )
  | \b(?P<callee>\w++) \( (?P<arguments>[^();]*+) \)
  | \bstatic\b"""
_COPIES = (b"iree_vm_ref_assign", b"iree_vm_ref_retain", b"iree_vm_ref_move", b"iree_vm_ref_wrap_")
# A call of an import starts with the stack and the import itself.
_FIRST_ARGUMENT = 2


def read_loads(functions: Source, segments: Sequence[Source]) -> Loads:
    """The keys that the functions load. `external_tables` has ordinals in place of offsets."""
    places = [
        Rodata(len(each) < SMALLEST_POOL, ordinal, len(each))
        for ordinal, each in enumerate(segments)
    ]
    try:
        text = functions[:]
        readers = parameters.readers_among([name.decode() for name in re.findall(_IMPORT, text)])
        if not readers and not any(name.encode() in text for name in parameters.WRITERS):
            raise FormatError("its imports are listed in a way that is not known here")
        return parameters.loads_of(_calls(text, readers), places, lambda at: segments[at][:])
    except FormatError as error:
        return parameters.unknown_loads(error)


def _calls(text: bytes, readers: dict[int, str]) -> Iterator[ParameterCall]:
    uncalled = set(readers)
    tables: dict[bytes, bytes] = {}
    imports: dict[bytes, int] = {}
    segments: dict[bytes, int] = {}
    for found in re.finditer(_STATEMENT, text):
        if found["table"]:
            tables[found["target"]] = found["table"]
        elif found["base"]:
            if table := tables.get(found["base"]):
                ordinals = imports if table == b"imports" else segments
                ordinals[found["target"]] = int(found["index"])
        elif not found["callee"]:
            tables, imports, segments = {}, {}, {}
        elif arguments := found["arguments"].replace(b",", b" ").split():
            callee = imports.get(arguments[1]) if len(arguments) > 1 else None
            if callee is not None and callee in readers:
                uncalled.discard(callee)
                passed = [segments.get(each) for each in arguments[_FIRST_ARGUMENT:]]
                yield parameters.call_with(readers[callee], passed)
            _follow(found["callee"], arguments, segments)
    if uncalled:
        raise FormatError(f"it calls {readers[min(uncalled)]} in a way that is not known here")


def _follow(callee: bytes, arguments: list[bytes], segments: dict[bytes, int]) -> None:
    """Tracks segments through a call. A copy fills its last argument; others may overwrite all."""
    if callee.startswith(_COPIES):
        source = next((each for each in arguments[:-1] if each in segments), None)
        if source is None:
            segments.pop(arguments[-1], None)
        else:
            segments[arguments[-1]] = segments[source]
    else:
        for each in arguments:
            segments.pop(each, None)
