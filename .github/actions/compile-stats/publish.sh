#!/usr/bin/env bash
# Writes the result to the job's summary, and to this use's own comment. It runs after a failure
# too, so that no earlier verdict is left standing.
source "$(dirname "$0")/common.sh"
: "${STATS_DIR:?the first step made no folder}"

# GitHub counts characters, and no character is shorter than a byte.
COMMENT_LIMIT=65536
marker="<!-- collect-stats: $NAME -->"
run_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID

if [ ! -e "$STATS_DIR/judged" ] && [ ! -e "$STATS_DIR/failed/error.md" ]; then
  echo "### ❌ A step failed, so there is no verdict. The job's log says why." \
    >"$STATS_DIR/failed/error.md"
fi
shopt -s nullglob
sections=("$STATS_DIR"/failed/*.md "$STATS_DIR"/passed/*.md)

# result COUNT: the first COUNT sections whole, and the first line of each other.
result() {
  local index
  for index in "${!sections[@]}"; do
    if [ "$index" -lt "$1" ]; then
      cat "${sections[index]}"
    else
      head -n 1 "${sections[index]}"
    fi
    echo
  done
  if [ "$1" -lt "${#sections[@]}" ]; then
    printf '%s\n\n' "*Cut to fit in a comment. The job's summary has the rest.*"
  fi
  echo "\`${NAME:-collect-stats}\` in [this run]($run_url)"
}

result "${#sections[@]}" >>"$GITHUB_STEP_SUMMARY"
if [ "$GITHUB_EVENT_NAME" != pull_request ] || [ -z "$NAME" ]; then
  exit 0
fi

comment=$STATS_DIR/comment.md
for ((count = ${#sections[@]}; count >= 0; count--)); do
  { echo "$marker" && result "$count"; } >"$comment"
  if [ "$(wc -c <"$comment")" -le "$COMMENT_LIMIT" ]; then
    break
  fi
done

post() {
  local issues=repos/$GITHUB_REPOSITORY/issues ours
  # People can paste the marker, and every workflow comments as this one account: both must match.
  ours=$(gh api --paginate "$issues/$PULL_REQUEST/comments?per_page=100" --jq ".[]
    | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\")))
    | .id") || return
  if [ -n "$ours" ]; then
    gh api --silent --method PATCH "$issues/comments/${ours%%$'\n'*}" --field "body=@$comment"
  else
    gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$comment"
  fi
}

post || echo "::notice::No comment was written. That needs the permission pull-requests: write," \
  "which a fork's token lacks. The result is in the job's summary."
