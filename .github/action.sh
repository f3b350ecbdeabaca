#!/usr/bin/env bash
# The last step of action.yml: annotations on stdout, and a summary on the job's page.
set -euo pipefail

pinsync=$1
environment=${pinsync%/bin/*}
command=("$pinsync" check)

# On a self-hosted runner, setup-python's Python finds its library only this way.
if [[ -f $environment/pyvenv.cfg ]]; then
  home=$(sed -n 's/^home = //p' "$environment/pyvenv.cfg")
  export LD_LIBRARY_PATH="$home/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi

# A field of the event that started the run, such as `event pull_request base sha`.
event() {
  [[ -f ${GITHUB_EVENT_PATH:-} ]] || return 0
  "$environment/bin/python" -I -c 'import json, sys
field = json.load(open(sys.argv[1], "rb"))
for key in sys.argv[2:]:
    field = field.get(key) or {}
print(field or "")' "$GITHUB_EVENT_PATH" "$@"
}

is_true() {
  case "$2" in
    true) return 0 ;;
    false | "") return 1 ;;
    *) echo "::error::The input '$1' must be true or false." && exit 2 ;;
  esac
}

has_commit() {
  git -C "$INPUT_PATH" cat-file -e "$1" 2> /dev/null
}

base=$INPUT_BASE

# The event's base can lag behind what was merged, and the branch's own bumps would then be blamed.
if [[ -n $base && $base == "$(event pull_request base sha)" ]]; then
  # A shallow clone hides a commit's parents from all but its text.
  read -r first second _ <<< "$(git -C "$INPUT_PATH" cat-file commit HEAD |
    sed -n '/^$/q; s/^parent //p' | tr '\n' ' ')"
  if [[ $second == "$(event pull_request head sha)" ]]; then
    base=$first
  fi
fi

# Before the push that makes a branch there are only zeros.
if [[ $base =~ ^0{40,64}$ ]]; then
  base=""
fi

# actions/checkout fetches one commit unless told otherwise. If this fails, pinsync says why.
if [[ $base =~ ^[0-9a-f]{40,64}$ ]] && ! has_commit "$base"; then
  git -C "$INPUT_PATH" fetch --quiet --no-tags --depth=1 origin "$base" || true
  # A forced push may have left nothing of the commit before it.
  if ! has_commit "$base" && [[ $base == "$(event before)" ]]; then
    base=""
  fi
fi

if [[ -n $base ]]; then
  command+=("--base=$base")
  if is_true only-new "$INPUT_ONLY_NEW"; then
    command+=(--only-new)
  fi
else
  no_base="There is no base to compare with, so no change is judged and all findings count."
  echo "::notice title=pinsync::$no_base"
  printf '%s\n\n' "$no_base" >> "$GITHUB_STEP_SUMMARY"
fi

if is_true strict "$INPUT_STRICT"; then
  command+=(--strict)
fi
if is_true online "$INPUT_ONLINE"; then
  command+=(--online)
fi
if is_true verify "$INPUT_VERIFY"; then
  command+=(--verify)
fi
if [[ -n $INPUT_REQUIRE ]]; then
  command+=("--require=$INPUT_REQUIRE")
fi

while read -r argument; do
  if [[ -n $argument ]]; then
    command+=("$argument")
  fi
done <<< "${INPUT_ARGUMENTS//$'\r'/}"

status=0
"${command[@]}" --format=github "--summary=$GITHUB_STEP_SUMMARY" -- "$INPUT_PATH" || status=$?
if ((status > 1)); then
  printf "\npinsync could not do its job; the step's log says why.\n" >> "$GITHUB_STEP_SUMMARY"
fi

# On a self-hosted runner another job may be using the cache, and pinsync then says so.
if is_true prune "$INPUT_PRUNE"; then
  "$pinsync" cache prune --older-than 14 > /dev/null || true
fi
exit "$status"
