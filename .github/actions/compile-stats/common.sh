# shellcheck shell=bash
# Sourced by every step. The steps meet in STATS_DIR, which is new for each use of the action:
#
#   new/, base/    the two reports
#   failed/        Markdown sections that fail the job
#   passed/        the other sections
#   first-use      exists if there can be no base yet
#   judged         exists once every gate has had its say
set -euo pipefail

set_output() {
  echo "$1=$2" >>"$GITHUB_OUTPUT"
}

# Messages never quote an input or a branch's name, which GitHub would read as Markdown.
fail() {
  echo "::error::$1"
  echo "### ❌ $1" >"$STATS_DIR/failed/error.md"
  exit 1
}

collect_stats() {
  "$STATS_DIR/venv/bin/collect-stats" "$@"
}

# build_suite FOLDER: builds SUITE, as the current folder has it, into FOLDER/build.
build_suite() {
  local PATH=$STATS_DIR/venv/bin:$PATH
  collect_stats generate --out "$1/project" -- "$SUITE"
  cmake -G Ninja -S "$1/project" -B "$1/build"
  cmake --build "$1/build"
}
