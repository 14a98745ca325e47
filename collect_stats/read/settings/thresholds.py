"""Thresholds for `diff`, from arguments and from a TOML file."""

from collections.abc import Sequence

from collect_stats.errors import FormatError, UsageError, unknown_name
from collect_stats.files import StrPath, naming
from collect_stats.model.metrics import METRICS, Threshold
from collect_stats.model.quantities import parse_limit, parse_percent
from collect_stats.read.text import read_toml


def read_thresholds(arguments: Sequence[str], paths: Sequence[StrPath]) -> dict[str, Threshold]:
    """The thresholds by metric. Arguments win over files, and a later file over an earlier."""
    thresholds: dict[str, Threshold] = {}
    for path in paths:
        document = read_toml(path)[1]
        table = document.pop("thresholds") if isinstance(document.get("thresholds"), dict) else {}
        with naming(path):
            thresholds |= {key: _parse(key, str(text)) for key, text in (document | table).items()}
    for argument in arguments:
        metric, _, text = argument.partition("=")
        try:
            thresholds[metric] = _parse(metric, text)
        except FormatError as error:
            raise UsageError(f"--threshold {argument}: {error}") from error
    return thresholds


def _parse(metric: str, text: str) -> Threshold:
    if metric not in METRICS:
        raise FormatError(unknown_name("metric", metric, METRICS))
    if text.strip().lower() == "off":
        return Threshold()
    words = [word.strip() for word in text.split(" and ")]
    percents = [parse_percent(word) for word in words if word.endswith("%")]
    amounts = [parse_limit(word, METRICS[metric].unit) for word in words if not word.endswith("%")]
    return Threshold(max(percents, default=None), max(amounts, default=None))
