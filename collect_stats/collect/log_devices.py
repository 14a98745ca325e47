"""What a log's modules were compiled for, where their folders are named by an id."""

import os

from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.log import ARTIFACTS_DIR, BuildLog
from collect_stats.read.settings.config import find_config, read_config


def devices_of(log: BuildLog, log_path: str) -> dict[str, str]:
    """By output, from the config beside the log. It only improves labels, so it may be absent."""
    build_dir = log_path if os.path.isdir(log_path) else os.path.dirname(log_path)
    artifacts_dir = os.path.join(build_dir, ARTIFACTS_DIR)
    config = find_config(build_dir, artifacts_dir) if log_path != "-" else None
    try:
        listed = read_config(config, artifacts_dir, lambda _: None) if config else []
    except FileError:
        return {}
    by_folder = {as_text(os.path.basename(e.folder)): e.info.target_arch for e in listed}
    return {
        command.label: device
        for command in log.commands.of_modules()
        if command.target and (device := by_folder.get(command.target.split("/")[1]))
    }
