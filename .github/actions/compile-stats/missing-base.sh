#!/usr/bin/env bash
# No report of the base is stored. Builds the base if it has the suite. Failing that, only the pull
# request that brings the action in may go on without a comparison.
source "$(dirname "$0")/common.sh"

if ! git cat-file -e "$BASE" 2>/dev/null; then
  git fetch --quiet --depth=1 origin "$BASE" ||
    fail "The base, $BASE, could not be fetched. Give actions/checkout fetch-depth: 2."
fi

if [ -n "$SUITE" ] && git cat-file -e "$BASE:./$SUITE" 2>/dev/null; then
  tree=$STATS_DIR/base-checkout
  git worktree add --quiet --detach "$tree" "$BASE"
  trap 'git -C "$GITHUB_WORKSPACE" worktree remove --force "$tree"' EXIT
  echo "No report of the base is stored, so this job builds it, with this pull request's" \
    "compiler. A change of compiler does not show." | tee "$STATS_DIR/passed/note.md"
  cd "$tree"
  build_suite "$STATS_DIR/base-suite"
  collect_into "$STATS_DIR/base" "$STATS_DIR/base-suite/build" "$BASE" json
  exit
fi

changed_workflows=$(git diff --name-only "$BASE" HEAD -- .github)
if [ "$BRANCH_HAS_REPORTS" = true ] || [ -z "$changed_workflows" ]; then
  fail "The base, $BASE, has no report. Run the workflow on that commit, and then this job again."
fi
message="Nothing was compared: the target branch has no report yet, so a regression would not show."
echo "::warning::$message"
echo "### ⚠️ $message" >"$STATS_DIR/passed/base.md"
touch "$STATS_DIR/first-use"
