"""The entry point. `record` stands before every compile, so it is reached without loading click."""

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
    from collect_stats.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()
