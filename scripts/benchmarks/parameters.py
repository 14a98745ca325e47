"""Parameter files, of which only the header is read."""

from scripts.benchmarks.timing import TOOL, median_costs
from tests.support import parameter_files


def huge_files(folder):
    for write in (parameter_files.irpa, parameter_files.safetensors, parameter_files.gguf):
        small, huge = (
            write(folder / f"{size}.{write.__name__}", {f"w{n}": size for n in range(1024)})
            for size in (64, 40 << 20)
        )
        before, after = median_costs([TOOL, "module-sizes", small], [TOOL, "module-sizes", huge])
        ratio = after.seconds / before.seconds
        print(f"{write.__name__}, 40 GiB in 1,024 keys: {after}; {ratio:.2f} times that of 64 KiB")
