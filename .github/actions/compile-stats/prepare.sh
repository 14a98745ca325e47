#!/usr/bin/env bash
# Refuses what would make the result wrong, and works out the name and the base commit.
source "$(dirname "$0")/common.sh"

STATS_DIR=$(mktemp -d "$RUNNER_TEMP/collect-stats.XXXXXX")
mkdir "$STATS_DIR"/{new,base,failed,passed}
set_output folder "$STATS_DIR"

if [ -z "$NAME" ]; then
  # The variable reads OWNER/REPOSITORY/.github/workflows/FILE@REF.
  workflow=${GITHUB_WORKFLOW_REF#*/.github/workflows/}
  workflow=${workflow%%@*}
  NAME=${workflow%.*}.$GITHUB_JOB
  NAME=${NAME//[^A-Za-z0-9._-]/_}
fi
if ! [[ $NAME =~ ^[A-Za-z0-9._-]{1,100}$ ]]; then
  fail "The input name must be at most 100 letters, digits, dots, hyphens and underscores."
fi
set_output name "$NAME"

if [ -n "$SUITE" ]; then
  if [ -n "$BUILD_DIR$BUILD_COMMAND" ]; then
    fail "The input suite does not go with build-dir or build-command."
  fi
  if [ -z "$COMPILER_VERSION" ]; then
    fail "A suite needs compiler-version, or a new IREE release would be blamed on a pull request."
  fi
elif [ -z "$BUILD_DIR" ]; then
  fail "Give the action either suite or build-dir."
fi
if ! [[ $COMPILER_VERSION =~ ^([0-9]+\.[0-9]+\.[0-9]+(rc[0-9]+)?)?$ ]]; then
  fail "The input compiler-version must be one exact release, such as 3.14.0."
fi
for switch in "$FAIL_ON_REGRESSION" "$FAIL_ON_MISSING" "$EXECUTE"; do
  if [ "$switch" != true ] && [ "$switch" != false ]; then
    fail "The inputs execute, fail-on-regression and fail-on-missing must be true or false."
  fi
done

if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
  fail "Use the event pull_request. The commit of pull_request_target lacks the change to judge."
fi
if [ "$(git rev-parse HEAD)" != "$GITHUB_SHA" ]; then
  fail "The workspace must be at this run's commit. Use actions/checkout without ref or path."
fi

if [ "$GITHUB_EVENT_NAME" = pull_request ]; then
  # The commit is a merge into the target branch. A shallow clone hides its parents from HEAD^1,
  # but not from the raw header.
  base=$(git cat-file commit HEAD | sed -n '1,/^$/s/^parent //p' | sed -n 1p)
  set_output base "$base"
  # A merge's report must never be taken for that of the pull request's own last commit.
  set_output artifact "$NAME+pull-request"
else
  set_output artifact "$NAME"
fi
