# shellcheck shell=bash
# Sourced by every step. The steps meet in STATS_DIR, which is new for each use of the action:
#
#   python-lib/    a link to the libraries of the action's own Python
#   new/, base/    the two reports
#   failed/        Markdown sections that fail the job
#   passed/        the other sections
#   new/broken     exists if a module of this run fails to run, or gives wrong outputs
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

# collect_into FOLDER BUILD COMMIT EXTENSION...: writes the build's report in each format.
collect_into() {
  local folder=$1 build=$2 arguments=(--commit "$3") extension code=0
  for extension in "${@:4}"; do
    arguments+=(-o "$folder/report.$extension")
  done
  collect_stats collect "${arguments[@]}" -- "$build"
  if [ "$EXECUTE" = true ]; then
    # The build has no problems, so here 3 means a broken module, which is for the gate to judge.
    rm "$folder"/report.*
    collect_stats collect --execute "${arguments[@]}" -- "$build" || code=$?
    if [ "$code" = 3 ] && [ -f "$folder/report.json" ]; then
      touch "$folder/broken"
    else
      return "$code"
    fi
  fi
}
