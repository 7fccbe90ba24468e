#!/usr/bin/env bash
# Shows that the checker can fail: builds the runner against three broken copies of the library, one at a time, and passes
# only if the expected check rejects each run. The library's own files are never changed.
#
# Usage: trials.sh [ping-lease | missing-node | sequence-token]...
set -euo pipefail

cd "$(dirname "$0")"
library=$(cd .. && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "trials: $*" >&2
	exit 1
}

# trial NAME FILE OLD NEW CHECKS FLAG...: replaces OLD with NEW in a copy of FILE, and runs with the flags.
# CHECKS is a pattern for the names of the checks that count as catching it.
trial() {
	local name=$1 file=$2 old=$3 new=$4 checks=$5 source status=0
	shift 5
	echo "== $name"
	source=$(<"$library/$file")
	[[ $source == *"$old"* && $source != *"$old"*"$old"* ]] ||
		fail "$name no longer applies: $file must contain this exactly once: $old"
	printf '%s\n' "${source%%"$old"*}$new${source#*"$old"}" >"$work/broken.go"
	printf '{"Replace": {"../%s": "%s"}}\n' "$file" "$work/broken.go" >"$work/overlay.json"
	go build -overlay "$work/overlay.json" -o "$work/chaos" . || fail "$name no longer compiles"

	"$work/chaos" -seed 1 -out "out/trials/$name" "$@" | tee "$work/output" || status=$?
	[[ $status -le 1 ]] || fail "$name: the run itself failed"
	grep -Eq "^VIOLATED +($checks) " "$work/output" || fail "$name was NOT caught by: $checks"
	caught+=("$name was caught by: $(awk '/^VIOLATED/ { printf "%s %s ", $2, $3 }' "$work/output")")
}

caught=()
[[ $# -gt 0 ]] || set -- ping-lease missing-node sequence-token
for name; do
	case $name in
	ping-lease) # The heartbeat is a read, which the server answers by itself, and the answer renews the lease.
		trial "$name" internal/session/heartbeat.go '_ = s.Barrier(s.ctx)' '
			_ = s.retry(s.ctx, func(l *link) error {
				sent, err := s.call(l, func() error { _, _, err := s.conn.Exists("/"); return err })
				if err == nil {
					s.renew(l, sent)
				}
				return err
			})' exclusion -faults isolate-follower -duration 70s
		;;
	missing-node) # A waiter remembers its node instead of looking for it in the listing.
		trial "$name" internal/queue/recipe.go 'if len(seen.own) < len(prefixes) {' '
			if len(seen.own) == 0 && len(t.nodes) > 0 {
				seen.own = znode.Contenders([]string{t.nodes[0][len(t.line.dir)+1:]})
			}
			if len(seen.own) < len(prefixes) {' 'exclusion|tokens' -faults delete-waiters -duration 45s
		;;
	sequence-token) # The token comes from the node's sequence number, plus one to keep it positive.
		trial "$name" internal/queue/recipe.go 't.grant(lease, seen.pzxid)' 't.grant(lease, seen.own[0].Sequence+1)' \
			tokens -faults remove-directories -duration 20s
		;;
	*) fail "no trial is called $name" ;;
	esac
done
printf '%s\n' "${caught[@]}"
