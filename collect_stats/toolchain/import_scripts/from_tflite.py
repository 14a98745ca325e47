"""Converts a TFLite model to TOSA in MLIR bytecode, with its tensors' names as locations."""

import argparse
import os
import sys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("-o", dest="output", required=True)
    chosen = parser.parse_args()

    import tosa_converter_for_tflite as converter

    # The input's spelling is in every location and so in the module, whose size it must not move.
    with open(chosen.model, "rb") as model:
        os.dup2(model.fileno(), sys.stdin.fileno())
    converter.tflite_flatbuffer_to_tosa_mlir(
        "-",
        chosen.output,
        # The text of TOSA changes between releases of MLIR more than its bytecode does.
        converter.TosaConverterOutputFormat.Bytecode,
        converter.TosaConverterDebugInfo.Enable,
    )


if __name__ == "__main__":
    main()
