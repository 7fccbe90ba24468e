#!/usr/bin/env bash
# Shows that the checker can fail: builds the runner against broken copies of the library, one at a time, and passes
# only if the expected check rejects each run. The library's own files are never changed.
#
# Usage: trials.sh [timer-lease | ping-lease | missing-node | sequence-token]...
set -euo pipefail

cd "$(dirname "$0")"
library=../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "trials: $*" >&2
	exit 1
}

# replace FILE OLD NEW: changes the present trial's copy of FILE.
replace() {
	local file=$1 old=$2 new=$3 source
	source=$(<"$library/$file")
	[[ $source == *"$old"* && $source != *"$old"*"$old"* ]] ||
		fail "$name no longer applies: $file must contain this exactly once: $old"
	printf '%s\n' "${source%%"$old"*}$new${source#*"$old"}" >"$work/${file//\//-}"
	overlay+="${overlay:+, }\"$library/$file\": \"$work/${file//\//-}\""
}

# caught_by CHECKS FLAG...: runs the present trial with the flags. CHECKS is a pattern for the checks that must object.
caught_by() {
	local checks=$1 status=0
	shift
	echo "{\"Replace\": {$overlay}}" >"$work/overlay.json"
	go build -overlay "$work/overlay.json" -o "$work/chaos" . || fail "$name no longer compiles"

	"$work/chaos" -seed 1 -out "out/trials/$name" "$@" | tee "$work/output" || status=$?
	[[ $status -le 1 ]] || fail "$name: the run itself failed"
	grep -Eq "^VIOLATED +($checks) " "$work/output" || fail "$name was NOT caught by: $checks"
	caught+=("$name was caught by: $(awk '/^VIOLATED/ { printf "%s %s ", $2, $3 }' "$work/output")")
}

local_read='s.newRead(wire.Op{Code: wire.OpExists, Path: "/"}, 0)'
through_leader='case err == nil && (first.write || first.ops[0].Code == wire.OpSync):'

caught=()
[[ $# -gt 0 ]] || set -- timer-lease ping-lease missing-node sequence-token
for name; do
	echo "== $name"
	overlay=
	case $name in
	timer-lease) # The first release's rule: an idle session beats with reads, and any answer counts as reported after T/4.
		replace internal/session/heartbeat.go 'beat := s.newRead(syncRoot, 0)' "beat := $local_read"
		replace internal/session/batch.go "$through_leader" 'case err == nil:'
		replace internal/session/proof.go 'carrier := write' '
			if reported, ok := p.answeredBefore(write.sent.Add(-p.timeout / 4)); ok {
				return reported.sent
			}
			carrier := write'
		caught_by exclusion -faults turn-stall -duration 2m
		;;
	ping-lease) # The heartbeat is a read, which the server answers by itself, and the answer renews the lease.
		replace internal/session/heartbeat.go 'beat = s.newWrite(checkRoot)' "beat = $local_read"
		replace internal/session/batch.go "$through_leader" '
			case err == nil && first.ops[0].Code == wire.OpExists:
				b.session.record(exchange{reply.Sent, reply.Answered}, true)
			'"$through_leader"
		caught_by exclusion -faults isolate-follower -duration 70s
		;;
	missing-node) # A waiter remembers its node instead of looking for it in the listing.
		replace internal/queue/sight.go 'at, found := znode.Find(seen.whole, t.names)' '
			at, found := znode.Find(seen.whole, t.names)
			if !found {
				names := append([]string{}, t.names...)
				for _, node := range seen.whole {
					names = append(names, node.Name)
				}
				seen.whole, _ = znode.Contenders(names)
				at, found = znode.Find(seen.whole, t.names)
			}'
		caught_by 'exclusion|tokens' -faults delete-waiters -duration 45s
		;;
	sequence-token) # The token comes from the node's sequence number, plus one to keep it positive.
		replace internal/queue/recipe.go 't.becomeHoldingLocked(lease, seen.zxid)' 't.becomeHoldingLocked(lease, seen.rest[0].Sequence+1)'
		caught_by tokens -faults remove-directories -duration 20s
		;;
	*) fail "no trial is called $name" ;;
	esac
done
printf '%s\n' "${caught[@]}"
