"""From a suite to what is compiled and called."""

from pathlib import Path

from collect_stats.compile.planning import plan_specs
from collect_stats.read.settings.suite import read_suite
from tests.support.commands import as_data
from tests.support.compilers import model
from tests.support.files import write

CALL = "function = 'f'\ninputs = ['1x128xi64', '@in/x.npy', '4xf32=@y.bin', '@/data/z.npy', '7']"


def suite(more=""):
    return str(write("suite/s.toml", f"targets = ['host']\n[[models]]\npath = 'add.mlir'\n{more}"))


def test_inputs_start_from_the_folder_of_the_suite():
    (spec,) = plan_specs([suite(CALL)], (), (), (), None, print)
    folder = Path("suite").absolute()
    files = (f"@{folder}/in/x.npy", f"4xf32=@{folder}/y.bin", "@/data/z.npy")
    assert (spec.model.function, spec.model.inputs) == ("f", ("1x128xi64", *files, "7"))
    flags = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]
    assert [flag.given for flag in spec.flags][:2] == flags


def test_inputs_change_neither_the_config_nor_the_cache_key():
    model("suite/add.mlir")
    assert read_suite(suite())[0].config == read_suite(suite(CALL))[0].config
    runs = [as_data("run", suite(more)).entries.values() for more in ("", CALL)]
    assert [entry["measurement"]["cached"] for (entry,) in runs] == [False, True]
