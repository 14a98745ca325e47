"""The command that installs one of the project's extras."""

import shlex
import sys
from pathlib import Path

_CHECKOUT = Path(__file__).parents[1]


def how_to_install(extra: str) -> str:
    """As in "run `python -m pip install '/src/collect-stats[torch]'`".

    The project is in no package index, so the command names the place that it came from.
    """
    folder, words = _project_folder(), [sys.executable, "-m", "pip", "install"]
    if folder == _CHECKOUT:
        words.append("--editable")
    command = shlex.join([*words, f"{folder or '.'}[{extra}]"])
    return f"run `{command}`" if folder else f"in a clone of collect-stats, run `{command}`"


def _project_folder() -> Path | None:
    import json
    from importlib import metadata
    from urllib.parse import unquote

    folders = [_CHECKOUT]
    for installed in metadata.distributions(name="collect-stats"):
        url = json.loads(installed.read_text("direct_url.json") or "{}").get("url", "")
        if url.startswith("file://"):
            folders.append(Path(unquote(url.removeprefix("file://"))))
    return next((each for each in folders if (each / "pyproject.toml").is_file()), None)
