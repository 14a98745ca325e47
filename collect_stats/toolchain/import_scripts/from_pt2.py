"""Imports a `torch.export` archive with iree-turbine, with its layers' names as locations."""

import argparse
import logging
import os
import pickle
import re
import sys
import warnings
import zipfile
from typing import Any

# Members that PyTorch hands to an unpickler without limits, or loads as a shared library.
_CODE = re.compile(r"(?i)(?:^|/)data/(?:aotinductor/|constants/(?:custom|opaque)_obj)")
_IN_PYTORCH = re.compile(r"[/\\]torch[/\\](?:nn|fx|export|_\w+)[/\\.]")
_PARAMETER_SCOPE = "model"  # As the ONNX importer's.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model")
    parser.add_argument("-o", dest="output", required=True)
    parser.add_argument("--externalize-params", action="store_true")
    parser.add_argument("--no-save-params", action="store_true")
    parser.add_argument("--save-params-to", default="parameters.irpa")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")

    program = _load(chosen.model)

    from iree.turbine import aot
    from iree.turbine.aot.decompositions import current_aot_decompositions

    # Turbine does this itself for a module, but not for a program that is exported already.
    program = program.run_decompositions(
        _for_unknown_operators(program) | current_aot_decompositions()
    )
    weights = _tie_weights(program)
    if chosen.externalize_params:
        archive = aot.ParameterArchiveBuilder()
        for name, tensor in weights.items():
            aot.ExternalTensorTrait(_PARAMETER_SCOPE, name).set(tensor)
            archive.add_tensor(name, tensor)
        if not chosen.no_save_params:
            archive.save(chosen.save_params_to)
    _name_locations()
    _let_numpy_take_bf16()
    with open(chosen.output, "wb") as output:
        # Text, since other releases of IREE read that where they might not read the bytecode.
        aot.export(program).mlir_module.print(file=output, binary=True, enable_debug_info=True)


def _load(path: str) -> Any:
    """Loads the program. Its pickles may hold tensors and plain containers, and nothing else."""
    with zipfile.ZipFile(path) as archive:
        if member := next(filter(_CODE.search, archive.namelist()), None):
            sys.exit(f"error: {member} is compiled code or a pickled object, which is not loaded")
    # Without this, a pickle that the safe loader refuses is loaded again with the unsafe one.
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)

    import torch

    logging.getLogger("torch.export").addFilter(_quote_cause)
    sys.addaudithook(_refuse_pickled_code)
    try:
        with open(path, "rb") as file:
            return torch.export.load(file)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        what = named[1] if named else "more than tensors"
        sys.exit(
            f"error: a pickle in it asks for {what}, and pickles are not run; if that is the type "
            "of an example input, set the program's example_inputs to None before saving it"
        )


def _quote_cause(record: logging.LogRecord) -> bool:
    """PyTorch only logs why it cannot load an archive, and then raises something else."""
    if record.exc_info:
        print(f"error: {record.exc_info[1]}".rstrip("."), file=sys.stderr)
    return True


def _refuse_pickled_code(event: str, arguments: tuple[Any, ...]) -> None:
    """Stops Python's own unpickler, which PyTorch's safe loader does not use."""
    if event == "pickle.find_class":
        raise pickle.UnpicklingError(f"GLOBAL {'.'.join(arguments)}")


def _for_unknown_operators(program: Any) -> dict[Any, Any]:
    """PyTorch's own decompositions of those operators in it that the torch dialect lacks."""
    import torch
    from iree.compiler.ir import Context

    context = Context()
    context.load_all_available_dialects()
    used = {node.target for node in program.graph.nodes if node.op == "call_function"}
    # The dialect has `&`, but cannot lower it with a constant, as in the masks of transformers.
    return {torch.ops.aten.__and__.Tensor: torch.bitwise_and} | {
        operator: decomposition
        for operator, decomposition in torch.export.default_decompositions().items()
        if operator in used
        and not context.is_registered_operation(f"torch.{operator}".removesuffix(".default"))
    }


def _tie_weights(program: Any) -> dict[str, Any]:
    """Makes tied weights one object again, lest each become a constant. Gives each weight once."""
    distinct: dict[object, tuple[str, Any]] = {}
    for name, tensor in list(program.state_dict.items()):
        place = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
        program.state_dict[name] = distinct.setdefault(place, (name, tensor))[1]
    return dict(distinct.values())


def _let_numpy_take_bf16() -> None:
    """Turbine gets a weight's bytes through numpy, which has no bf16."""
    import torch

    as_array = torch.Tensor.__array__

    def as_bits(tensor: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        is_bf16 = tensor.dtype == torch.bfloat16
        return as_array(tensor.view(torch.int16) if is_bf16 else tensor, dtype)

    torch.Tensor.__array__ = as_bits


def _name_locations() -> None:
    """Has each location be `LAYER/NODE` at the innermost line of Python outside PyTorch.

    The importer itself keeps no layer, and the whole stack, which is slow to print.
    """
    from iree.compiler.extras.fx_importer import ContextCache
    from iree.compiler.ir import Location

    def location_of(cache: Any, node: Any) -> Any:
        frames = re.findall(r'File "([^"]+)", line (\d+),', node.stack_trace or "")
        own = [frame for frame in frames if not _IN_PYTORCH.search(frame[0])] or frames
        layers = [layer for layer, _ in (node.meta.get("nn_module_stack") or {}).values()]
        with cache._c:
            line = Location.file(own[-1][0], int(own[-1][1]), 0) if own else Location.unknown()
            return Location.name(f"{layers[-1]}/{node.name}", line) if any(layers) else line

    ContextCache.get_node_location = location_of


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"error: {error}".replace("\n", " "), file=sys.stderr)  # The line that is quoted.
        raise
