"""Releases of IREE: real ones that all tests share, and tiny stand-ins in a local index."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from collect_stats.compile.cache.store import Cache
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import CollectStatsError, UsageError
from collect_stats.toolchain.releases import toolchains_named
from tests.support.commands import COMPILER
from tests.support.quick import skip_if_quick

REAL_RELEASES = ("3.5.0", "3.10.0")
_SHARED = Path(__file__).parents[2] / ".venv-releases"
_NO_INDEX = ("cannot reach its index", "pip finds no")


@pytest.fixture
def real_releases():
    """Puts 3.5 and 3.10 in the test's cache, as links, so that `--compiler 3.5` needs no pip."""
    skip_if_quick()
    shared, own = Cache(_SHARED).releases, Cache(None).releases
    try:
        toolchains_named(REAL_RELEASES, shared, Diagnostics())
    except CollectStatsError as error:
        if isinstance(error, UsageError) or any(each in str(error) for each in _NO_INDEX):
            pytest.skip(f"needs real releases: {error}")
        raise
    own.folder.mkdir(parents=True, exist_ok=True)
    for version, path in shared.installed():
        if version in REAL_RELEASES:
            (own.folder / path.name).symlink_to(path.resolve())
    own.remember_listing(list(REAL_RELEASES))
    return REAL_RELEASES


class LocalIndex:
    """A folder of wheels. Their compiler passes its arguments on to the real one."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def add(self, *versions, runtime=True, padding=0):
        for version in versions:
            program = f'#!/bin/sh\n# {version}\nexec "{COMPILER}" "$@"\n'
            files = {
                "iree/compiler/_mlir_libs/iree-compile": program,
                "iree/compiler/__init__.py": "",
            }
            self._wheel("iree_base_compiler", version, files | {"iree/padding": bytes(padding)})
            if runtime:
                files = {"iree/_runtime_libs/iree-run-module": "#!/bin/sh\n"}
                self._wheel(
                    "iree_base_runtime", version, files | {"iree/_runtime_libs/__init__.py": ""}
                )

    def compiler_wheel(self, version):
        return self.folder / f"iree_base_compiler-{version}-py3-none-any.whl"

    def remove(self):
        shutil.rmtree(self.folder)

    def _wheel(self, name, version, files):
        about = f"{name}-{version}.dist-info"
        files |= {
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/RECORD": "",
        }
        if name == "iree_base_runtime":
            point = "iree-run-module = iree._runtime.scripts.iree_run_module.__main__:main"
            files[f"{about}/entry_points.txt"] = f"[console_scripts]\n{point}\n"
        with zipfile.ZipFile(self.folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, content in files.items():
                member = zipfile.ZipInfo(path)
                member.external_attr = 0o100755 << 16
                wheel.writestr(member, content, zipfile.ZIP_DEFLATED)


@pytest.fixture
def local_index(tmp_path, monkeypatch):
    """The only place where pip looks."""
    skip_if_quick()
    index = LocalIndex(tmp_path / "wheels")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", index.folder.as_uri())
    return index
