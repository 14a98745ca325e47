"""Every kind of text input, saved in every way that people save it."""

import codecs
import gzip
import shutil
from pathlib import Path

import pytest

from collect_stats import CollectStatsError, load_report
from collect_stats.ninja.log import read_log, read_module_lines
from collect_stats.read.compiler.statistics import read_stream_stats
from collect_stats.read.settings.budgets import read_budgets
from collect_stats.read.settings.config import read_config
from collect_stats.read.settings.suite import read_suite
from collect_stats.read.settings.thresholds import read_thresholds
from collect_stats.read.text import unix_lines
from tests.support.commands import as_data
from tests.support.data import CONFIG, DATA, E2E, SOURCES
from tests.support.files import write

LOG = (DATA / "ninja" / "spaces-unicode-v6.log").read_text()
INPUTS = {
    "log": (LOG, lambda path: read_log(path, pytest.fail)),
    "module lines": (LOG, lambda path: read_module_lines(path, pytest.fail)),
    "config": ((E2E / CONFIG).read_text(), lambda path: read_config(path, E2E, pytest.fail)),
    "statistics": (next(E2E.rglob("scheduling_stats.json")).read_text(), read_stream_stats),
    "report": ((E2E / "expected_report.json").read_text(), load_report),
    "suite": ("# größe\nmodels = ['模型.mlir']\ntargets = ['vmvx']\n", read_suite),
    "budgets": ("[[budget]]\nmatch = '模型*'\nfile_bytes = '1 KiB'\n", read_budgets),
    "thresholds": ("file_bytes = '1%'\ncpu_ms = '1 s'\n", lambda path: read_thresholds([], [path])),
}
VARIANTS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_same_result_as_the_clean_file(kind, variant):
    text, read = INPUTS[kind]
    clean = read(write("input", text))
    assert clean
    assert read(write("input", VARIANTS[variant](text))) == clean


@pytest.mark.parametrize("kind", INPUTS)
def test_damaged_wrapping_is_named(kind):
    text, read = INPUTS[kind]
    packed = gzip.compress(text.encode())
    for content, cause in (
        (packed[:-9], "gzip"),
        (packed[:-8] + bytes(8), "CRC"),
        (text.encode("utf-16")[:-1], "UTF-16"),
    ):
        with pytest.raises(CollectStatsError, match=f"^input: .*{cause}"):
            read(write("input", content))


def test_legacy_code_page_is_named_with_its_line():
    with pytest.raises(CollectStatsError, match="line 2 is not UTF-8"):
        read_budgets(write("input", "[[budget]]\nmatch = 'größe'".encode("cp1252")))


def test_malformed_json_is_named_with_its_line():
    with pytest.raises(CollectStatsError, match=r"trailing comma in object \(line 3\)"):
        load_report(write("input", '{\n"commit": null,\n}'))


def test_crlf_split_between_chunks():
    assert b"".join(unix_lines(iter([b"a\r", b"\nb\r", b"\r\n"]))) == b"a\nb\n\n"


def test_backslashes_in_a_suite():
    Path("models").mkdir()
    shutil.copy(SOURCES / "add.mlir", "models")
    assert (
        len(
            as_data(
                "run", write("s.toml", "models = ['models\\add.mlir']\ntargets = ['vmvx']")
            ).entries
        )
        == 1
    )
