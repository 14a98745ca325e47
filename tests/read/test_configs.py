"""Benchmark definitions, and configs of every period."""

import hashlib
import io
import json
from pathlib import Path, PurePath

import msgspec
import pytest

import benchmark_defs as defs
import collect_stats
from collect_stats import CollectStatsError, CollectStatsWarning
from tests.support.data import CONFIG, E2E, EXPECTED, shared


def module_map(config, root=PurePath("artifacts")):  # noqa: B008
    return collect_stats.get_module_map_from_compilation_benchmark_config(
        compilation_benchmark_config_data=io.StringIO(json.dumps(config)),
        e2e_test_artifacts_dir=root,
    )


def tiny_mlp():
    model = defs.Model(
        id="6ef14ea0-6527-4171-8a39-d06cfe1b4ca6",
        name="TinyMLP_fp32",
        tags=["fp32", "mlp"],
        source_type=defs.ModelSourceType.EXPORTED_LINALG_MLIR,
        source_url="TinyMLP_fp32.mlir",
        entry_function="main",
        input_types=["4x48xf32"],
    )
    target = defs.CompileTarget(
        target_architecture=defs.DeviceArchitecture.X86_64_CASCADELAKE,
        target_backend=defs.TargetBackend.LLVM_CPU,
        target_abi=defs.TargetABI.LINUX_GNU,
    )
    config = defs.CompileConfig.build(
        id="2ba05364-5c9b-444d-9292-03a9781cca9e-compile-stats",
        tags=["default-flags", "compile-stats"],
        compile_targets=[target],
    )
    imported = defs.ImportedModel.from_model(model=model)
    return defs.ModuleGenerationConfig.build(imported_model=imported, compile_config=config)


@pytest.fixture
def config():
    return json.loads((E2E / CONFIG).read_text())


def objects(config, type_key):
    keyed = config["generation_configs"]["keyed_obj_map"]
    return [value for key, value in keyed.items() if key.startswith(f"{type_key}:")]


def test_ids_names_and_paths_are_irees():
    built = tiny_mlp()
    packed = {"generation_configs": defs.serialize_and_pack([built]), "module_dir_paths": ["x"]}
    [(info, files)] = module_map(packed).items()
    assert info == msgspec.convert(EXPECTED[0]["compilation_info"], collect_stats.CompilationInfo)
    assert (info.name, info.gen_config_id) == (built.name, built.composite_id)
    folder = Path(defs.get_module_dir_path(config=built, root=PurePath("artifacts")))
    assert (
        folder.name == "iree_module_TinyMLP_fp32_linalg___x86_64-cascadelake-linux_gnu-llvm_cpu__"
        "default-flags_compile-stats_"
    )
    assert files == collect_stats.ModuleInfo(
        module_path=folder / defs.MODULE_FILENAME,
        stream_stats_path=folder / defs.SCHEDULING_STATS_FILENAME,
    )


@pytest.mark.parametrize("period", ["2023-01", "2023-03", "2023-05", "2024-08"])
def test_irees_own_configs(period):
    config = json.loads(shared(f"iree-configs/{period}.json").read_text())
    expected = json.loads(shared(f"iree-configs/{period}.expected.json").read_text())
    for (info, files), row in zip(module_map(config).items(), expected, strict=True):
        assert row["compilation_info"].items() <= json.loads(msgspec.json.encode(info)).items()
        assert files.module_path.parent.name == row["module_dir"]
    configs = defs.unpack_and_deserialize(config["generation_configs"])
    assert defs.unpack_and_deserialize(defs.serialize_and_pack(configs)) == configs


def test_shapes_of_february_2023():
    packed = defs.serialize_and_pack([built := tiny_mlp()])
    model, compile_id = built.imported_model.model.id, built.compile_config.id
    packed["keyed_obj_map"]["iree_imported_models:i"] = {
        "id": "i",
        "model": model,
        "dialect_type": "NONE",
    }
    inline = {"model": model, "import_config": built.imported_model.import_config.id}
    for imported, expected in (
        ("i", hashlib.sha256(f"i:{compile_id}".encode()).hexdigest()),
        (inline, built.composite_id),
        ({"model": model, "dialect_type": "NONE"}, None),
    ):
        [info] = module_map(
            packed | {"root_obj": [{"imported_model": imported, "compile_config": compile_id}]}
        )
        assert info.gen_config_id == expected
        assert info.name == (
            "TinyMLP_fp32 [fp32,mlp] (exported_linalg_mlir) [cpu-x86_64-cascadelake-linux-gnu] "
            "default-flags,compile-stats"
        )


@pytest.mark.parametrize(
    "scheme", ["iree_{model.id}_{model.name}_{compile.id}", "iree_{model.name}_module_{id}"]
)
def test_older_folders_are_found_on_disk(scheme):
    built = tiny_mlp()
    name = scheme.format(
        model=built.imported_model.model, compile=built.compile_config, id=built.composite_id
    )
    Path("artifacts", name).mkdir(parents=True)
    [files] = module_map(defs.serialize_and_pack([built])).values()
    assert files.module_path.parent.name == name


def test_unknown_members_and_fields_do_not_stop_the_run(config):
    compile_config = objects(config, "iree_compile_configs")[0]
    compile_config["compile_targets"][0] |= {
        "target_architecture": "NEW_NPU",
        "target_abi": "VULKAN_ANDROID99",
        "x": 1,
    }
    with pytest.warns(CollectStatsWarning, match="NEW_NPU, VULKAN_ANDROID99"):
        found = module_map(config)
    assert (len(found), next(iter(found)).target_arch) == (8, "[new_npu-android99]")


def test_name_never_leads_outside_the_artifacts_folder(config):
    objects(config, "models")[0]["name"] = "x/../../../..\\etc"
    for each in objects(config, "iree_module_generation_configs"):
        del each["name"]
    config["module_dir_paths"] += ["../outside"]
    assert {files.module_path.parent.parent for files in module_map(config).values()} == {
        Path("artifacts")
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"tags": 3}, "tags of models:.* should be a list"), ({"name": None}, "not null")],
)
def test_wrong_field_is_named(config, change, cause):
    objects(config, "models")[0].update(change)
    with pytest.raises(CollectStatsError, match=cause):
        module_map(config)


def test_dangling_reference_is_named(config):
    config["generation_configs"]["root_obj"].append("nowhere")
    with pytest.raises(CollectStatsError, match="iree_module_generation_configs:nowhere"):
        module_map(config)
