#!/usr/bin/env bash
# Downloads the report that a run on the base commit stored, if there is one.
source "$(dirname "$0")/common.sh"

# A fork's run can store an artifact of any name here, so only this repository's own count.
artifacts=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/artifacts?name=$NAME&per_page=100" \
  --jq '.artifacts[] | select(.workflow_run != null) | .workflow_run + {expired}
    | select(.head_repository_id == .repository_id)
    | "\(.id) \(.head_sha) \(.expired) \(.head_branch)"') ||
  fail "The stored reports could not be listed. The job needs the permission actions: read."

found=false
branch_has_reports=false
while read -r run commit expired branch; do
  if [ "$branch" = "$GITHUB_BASE_REF" ]; then
    branch_has_reports=true
  fi
  if [ "$commit" = "$BASE" ] && [ "$expired" = false ]; then
    gh run download "$run" --repo "$GITHUB_REPOSITORY" --name "$NAME" --dir "$STATS_DIR/base" \
      </dev/null || fail "The report of the base, $BASE, could not be downloaded."
    found=true
    break
  fi
done <<<"$artifacts"
set_output found "$found"
set_output branch-has-reports "$branch_has_reports"
