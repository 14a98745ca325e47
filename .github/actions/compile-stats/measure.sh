#!/usr/bin/env bash
# Builds this run's commit, and writes its report.
source "$(dirname "$0")/common.sh"

if [ -n "$SUITE" ]; then
  build_suite "$STATS_DIR/new-suite"
  BUILD_DIR=$STATS_DIR/new-suite/build
elif [ -n "$BUILD_COMMAND" ]; then
  # The whole of venv/bin would hide the job's own python and pip from the command.
  mkdir "$STATS_DIR/tools"
  shopt -s nullglob
  ln -s "$STATS_DIR"/venv/bin/{collect-stats,iree-*} "$STATS_DIR/tools"
  # The library that those tools need comes last, so that the job's own Python keeps its own.
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$STATS_DIR/python-lib \
    PATH=$STATS_DIR/tools:$PATH bash -e -o pipefail -c "$BUILD_COMMAND"
fi

collect_into "$STATS_DIR/new" "$BUILD_DIR" "$GITHUB_SHA" json html md
set_output report "$STATS_DIR/new/report.json"
