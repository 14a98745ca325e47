"""Compile times and module sizes for IREE. `__all__` is the whole public API."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from collect_stats.api.comparing import compare_variants as compare_variants
    from collect_stats.api.compiling import compile_models as compile_models
    from collect_stats.api.compiling import profile_models as profile_models
    from collect_stats.api.history import HistoryResult as HistoryResult
    from collect_stats.api.history import add_to_history as add_to_history
    from collect_stats.api.history import export_from_history as export_from_history
    from collect_stats.api.history import history_changes as history_changes
    from collect_stats.api.history import history_trends as history_trends
    from collect_stats.api.history import load_history as load_history
    from collect_stats.api.ninja_log import LogResult as LogResult
    from collect_stats.api.ninja_log import read_ninja_log as read_ninja_log
    from collect_stats.api.reading import ModuleInfo as ModuleInfo
    from collect_stats.api.reading import get_module_component_info as get_module_component_info
    from collect_stats.api.reading import (
        get_module_map_from_compilation_benchmark_config as get_module_map_from_compilation_benchmark_config,  # noqa: E501
    )
    from collect_stats.api.reading import match_module_cmake_target as match_module_cmake_target
    from collect_stats.api.reading import (
        parse_compilation_time_from_ninja_log as parse_compilation_time_from_ninja_log,
    )
    from collect_stats.api.reading import read_module as read_module
    from collect_stats.api.reports import collect_build as collect_build
    from collect_stats.api.reports import size_modules as size_modules
    from collect_stats.api.results import ReportResult as ReportResult
    from collect_stats.api.results import Result as Result
    from collect_stats.api.runner import Runner as Runner
    from collect_stats.api.saved import load_report as load_report
    from collect_stats.api.saved import load_result as load_result
    from collect_stats.api.saved import report_schema as report_schema
    from collect_stats.api.trials_result import TrialsResult as TrialsResult
    from collect_stats.api.tuning import tune_flags as tune_flags
    from collect_stats.api.verdicts import CheckResult as CheckResult
    from collect_stats.api.verdicts import DiffResult as DiffResult
    from collect_stats.api.verdicts import check_budgets as check_budgets
    from collect_stats.api.verdicts import diff_reports as diff_reports
    from collect_stats.api.workspace import cache_info as cache_info
    from collect_stats.api.workspace import clear_cache as clear_cache
    from collect_stats.api.workspace import generate_project as generate_project
    from collect_stats.diagnostics import Diagnostics as Diagnostics
    from collect_stats.errors import CollectStatsError as CollectStatsError
    from collect_stats.errors import CollectStatsWarning as CollectStatsWarning
    from collect_stats.model.report import CompilationInfo as CompilationInfo
    from collect_stats.model.report import ModuleComponentSizes as ModuleComponentSizes
    from collect_stats.read.vmfb.container import CONST_COMPONENT_NAME as CONST_COMPONENT_NAME
    from collect_stats.read.vmfb.container import VM_COMPONENT_NAME as VM_COMPONENT_NAME
else:
    # The same names, loaded on first use so that the command line starts quickly.
    _HOMES = {
        "api.comparing": ("compare_variants",),
        "api.trials_result": ("TrialsResult",),
        "api.tuning": ("tune_flags",),
        "api.compiling": ("compile_models", "profile_models"),
        "api.history": (
            "HistoryResult",
            "add_to_history",
            "export_from_history",
            "history_changes",
            "history_trends",
            "load_history",
        ),
        "api.ninja_log": ("LogResult", "read_ninja_log"),
        "api.reading": (
            "ModuleInfo",
            "get_module_component_info",
            "get_module_map_from_compilation_benchmark_config",
            "match_module_cmake_target",
            "parse_compilation_time_from_ninja_log",
            "read_module",
        ),
        "api.reports": ("collect_build", "size_modules"),
        "api.results": ("ReportResult", "Result"),
        "api.runner": ("Runner",),
        "api.saved": ("load_report", "load_result", "report_schema"),
        "api.verdicts": ("CheckResult", "DiffResult", "check_budgets", "diff_reports"),
        "api.workspace": ("cache_info", "clear_cache", "generate_project"),
        "diagnostics": ("Diagnostics",),
        "errors": ("CollectStatsError", "CollectStatsWarning"),
        "model.report": ("CompilationInfo", "ModuleComponentSizes"),
        "read.vmfb.container": ("CONST_COMPONENT_NAME", "VM_COMPONENT_NAME"),
    }
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
