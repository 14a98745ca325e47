"""The entry point. `record` stands before every compile, so it is reached without loading click."""

import atexit
import gc
import os
import sys


def _recorded_command(words: list[str]) -> list[str]:
    """The command that `words` ask to record, if they have no option of ours; else empty."""
    match words:
        case ["record", "--", *command]:
            return command
        case ["record", program, *arguments] if not program.startswith("-"):
            return [program, *arguments]
    return []


def main() -> None:
    if command := _recorded_command(sys.argv[1:]):
        from collect_stats.record.recording import record

        record(command)
    # The records hold no cycles, and collections over millions of them would double the time.
    gc.set_threshold(200_000)
    from collect_stats.cli.main import main as command_line

    # This runs after all threads and later handlers, and spares freeing each object of each module.
    atexit.register(lambda: isinstance(code, int) and os._exit(code))
    code: object = None
    try:
        command_line()
    except SystemExit as end:
        code = end.code
        raise


if __name__ == "__main__":
    main()
