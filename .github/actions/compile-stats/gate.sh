#!/usr/bin/env bash
# Compares with the base and checks the budgets. One gate's failure does not hide the other.
source "$(dirname "$0")/common.sh"

# The result shows the reports' paths, which are short from here.
cd "$STATS_DIR"
status=0

in_workspace() {
  (cd "$GITHUB_WORKSPACE" && realpath --canonicalize-missing -- "$1")
}

# gate COMMAND ARGUMENT...: files the command's Markdown under passed/ or failed/.
gate() {
  local section=$STATS_DIR/$1.md code=0
  collect_stats "$@" -o "$section" -o - || code=$?
  if [ "$code" = 0 ]; then
    mv "$section" "$STATS_DIR/passed"
    return
  fi
  status=$code
  # The Markdown may look well although the command did not end well.
  echo "### ❌ \`collect-stats $1\` failed with exit code $code. The job's log says why." \
    >"$STATS_DIR/failed/$1.md"
  if { [ "$code" = 1 ] || [ -e new/broken ]; } &&
    [ -f "$section" ] && [[ $(head -n 1 "$section") == *❌* ]]; then
    mv "$section" "$STATS_DIR/failed"
  elif [ -f "$section" ]; then
    mv "$section" "$STATS_DIR/passed"
  fi
}

if [ "$GITHUB_EVENT_NAME" = pull_request ] && [ ! -e "$STATS_DIR/first-use" ]; then
  arguments=(base/report.json new/report.json)
  if [ -n "$THRESHOLDS" ]; then
    arguments+=("--thresholds=$(in_workspace "$THRESHOLDS")")
  fi
  if [ "$FAIL_ON_REGRESSION" = true ]; then
    arguments+=(--fail-on-regression)
  fi
  if [ "$FAIL_ON_MISSING" = true ]; then
    arguments+=(--fail-on-missing)
  fi
  gate diff "${arguments[@]}"
elif [ -e new/broken ]; then
  cp new/report.md failed
  status=3
else
  cp "$STATS_DIR/new/report.md" "$STATS_DIR/passed"
fi
if [ -n "$BUDGETS" ]; then
  gate check new/report.json "--budgets=$(in_workspace "$BUDGETS")"
fi
touch "$STATS_DIR/judged"
exit "$status"
