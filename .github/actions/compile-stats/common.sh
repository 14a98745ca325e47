# shellcheck shell=bash
# Sourced by every step. The steps meet in STATS_DIR, which is new for each use of the action:
#
#   python-lib/    a link to the libraries of the action's own Python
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

# The Python of setup-python finds its own library unaided only on GitHub's runners. We keep
# setup-python from changing the job's environment, so what starts that Python goes through this.
with_python_library() {
  LD_LIBRARY_PATH=$STATS_DIR/python-lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"
}

collect_stats() {
  with_python_library "$STATS_DIR/venv/bin/collect-stats" "$@"
}

# build_suite FOLDER: builds SUITE, as the current folder has it, into FOLDER/build.
build_suite() {
  local PATH=$STATS_DIR/venv/bin:$PATH
  collect_stats generate --out "$1/project" -- "$SUITE"
  with_python_library cmake -G Ninja -S "$1/project" -B "$1/build"
  with_python_library cmake --build "$1/build"
}
