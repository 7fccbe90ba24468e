package cli

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// prelude comes before each script, in which $LOCK is flock or "zklock run" and $L is a lock for it.
const prelude = `
job() { printf '%s\n' "$2" >"$1"; chmod +x "$1"; }
await() { until eval "$1"; do sleep 0.02; done; }
hold() { mkfifo gate; $LOCK "$@" $L sh -c 'touch held; exec cat gate' >/dev/null 2>&1 & await '[ -e held ]'; trap ': >gate; wait' EXIT; }
`

// sameAsFlock are scripts that must have the same outcome under both.
var sameAsFlock = []string{
	// Arguments, streams and statuses.
	`$LOCK $L echo hello`,
	`$LOCK $L df -h / | head -1 | cut -c1-10`,
	`$LOCK $L printf '<%s>' -n --help -- '' 'a b' '$HOME' '*' "$(printf '\377')"`,
	`$LOCK -- $L echo hello`,
	`for n in 1 64 75 126 255; do $LOCK $L sh -c "exit $n"; echo $?; done`,
	`printf 'a\nb\n' | { $LOCK $L sh -c 'read x; echo $x'; cat; }`,
	`$LOCK $L sh -c 'echo oops >&2'`,
	`$LOCK $L sh -c 'echo 3 >&3; echo 4 >&4; echo 9 >&9' 3>&1 4>&1 9>&1`,
	`$LOCK -o $L ls /proc/self/fd`,
	`$LOCK $L yes | head -1`,
	`$LOCK $L sh -c 'kill -INT $$'`,
	`umask 027; ulimit -Sn 200; mkdir d; cd d; $LOCK $L sh -c 'umask; ulimit -Sn; basename "$PWD"'`,
	`A='x  y' B= $LOCK $L printenv A B`,
	`$LOCK $L grep -E 'Sig(Blk|Ign)' /proc/self/status`,
	`trap '' HUP INT; $LOCK $L grep SigIgn /proc/self/status`,
	`$LOCK $L cat /proc/self/cmdline`,

	// Finding and starting the command.
	`job plain 'echo "$0" "$@"'; $LOCK $L ./plain a 'b c'`,
	`job empty ''; $LOCK $L ./empty`,
	`mkdir bin; job bin/plain 'echo "$0"'; PATH=bin:$PATH $LOCK $L plain`,
	`job here 'echo here'; PATH=.:$PATH $LOCK $L here; PATH=:$PATH $LOCK $L here; PATH=$PATH: $LOCK $L here`,
	`mkdir a b c c/x; touch a/x; job b/x 'echo b'; PATH=a:c:a/x:b:$PATH $LOCK $L x`,
	`mkdir a b; job a/x '#!/no/such'; job b/x 'echo b'; PATH=a:b:$PATH $LOCK $L x`,
	`env -u PATH $LOCK $L echo hello`,
	`$LOCK $L -c 'echo a | tr a b; exit 3'`,
	`$LOCK $L --command 'echo $0'`,
	`job myshell 'echo "$@"'; SHELL=./myshell $LOCK $L -c 'a b'; SHELL= $LOCK $L -c 'echo $0'`,

	// Contention.
	`hold -x; for f in -n --nb --nonblock --nonblocking -xn -en -sn -on '-w 0' -w.1 '--wait 0.1' --timeout=1e-1 '-n -w 999'; do $LOCK $f $L echo ran; echo $?; done`,
	`hold -s; for f in -s --shared -sn '-x -s' '-s -xn' '-s -w 1e9' '--sh --nonb' '--excl --time .1'; do $LOCK $f $L echo ran; echo $?; done`,
	`hold; for f in '-E 0' -E9 '-E 010' '--conflict-exit-code 255' --conf=3; do $LOCK -n $f $L echo ran; echo $?; done`,
	`hold; $LOCK -n $L no-such-command`,
	`$LOCK -n -E 9 $L false`,
	`echo 0 >n; for i in 1 2 3 4; do $LOCK $L sh -c 'n=$(cat n); sleep 0.05; echo $((n+1)) >n' & done; wait; cat n`,
	`$LOCK -s $L $LOCK -s $L echo ran`,
	`mkfifo gate; $LOCK -o $L sh -c 'cat gate &'; $LOCK -n $L echo free; echo survived >gate`,

	// Mistakes.
	`$LOCK`, `$LOCK -n`, `$LOCK $L`, `$LOCK $L -c`, `$LOCK $L -c echo hello`, `$LOCK -c true $L`, `$LOCK -z $L true`,
	`$LOCK --frob $L true`, `$LOCK --n $L true`, `$LOCK --shared=1 $L true`, `$LOCK -w $L true`, `$LOCK -w '' $L true`,
	`$LOCK -E 256 $L true`, `$LOCK -E -1 $L true`, `$LOCK -E x $L true`,
	`for f in -h --help -V --version; do $LOCK $f | grep -q lock; echo $?; done`,
}

// A difference is a script, with its output under each.
type difference struct{ script, flock, zklock string }

// unlikeFlock has an entry for each row of the manual's table, under the row's first cell.
var unlikeFlock = map[string][]difference{
	"The lock's name":                   {{`$LOCK name true; echo $?`, "0", "64"}},
	"`--` after PATH":                   {{`$LOCK $L -- true; echo $?`, "69", "0"}},
	"A flag after PATH":                 {{`$LOCK $L -n true; echo $?`, "69", "64"}},
	"`-u`, `-F`, a descriptor for PATH": {{`$LOCK -u $L true; echo $?; $LOCK -F $L true; echo $?; $LOCK 9 9>file; echo $?`, "0 0 0", "64 64 64"}},
	"`-w 1m30s`, `-w -1`":               {{`$LOCK -w 1m30s $L true; echo $?; $LOCK -w -1 $L true; echo $?`, "64 71", "0 64"}},
	"`--verbose`":                       {{`$LOCK --verbose $L true | wc -l`, "2", "0"}},
	"The command cannot be run":         {{`touch file; $LOCK $L ./file; echo $?; $LOCK $L ./none; echo $?`, "69 69", "126 127"}},
	"The command's environment": {{`ZKLOCK_USER=u ZKLOCK_PASSWORD=p $LOCK $L env | grep -Eo '^ZKLOCK_[PT][A-Z]*' | sort`,
		"ZKLOCK_PASSWORD", "ZKLOCK_PARENTS ZKLOCK_PATH ZKLOCK_TOKEN"}},
	"The command's process group": {{`$LOCK $L sh -c 'kill -0 -$$ && echo own || echo shared'`, "shared", "own"}},
	"Ignored signals, closed streams": {
		{`trap '' USR1; $LOCK $L sh -c 'kill -USR1 $$'; echo $?`, "0", "138"},
		{`$LOCK -o $L cat <&-; echo $?`, "1", "0"},
	},
	"The command leaves a process in the background": {
		{`mkfifo gate; $LOCK $L sh -c 'cat gate &'; $LOCK -n $L true; echo $?; : >gate`, "1", "0"},
	},
	"A signal kills the command": {
		{`$LOCK $L sh -c 'kill $$' 2>message; echo $?; wc -l <message`, "143 0", "143 1"},
		{`$LOCK $L sh -c 'sleep 600 & echo $! >pid; kill -KILL $$'; kill $(cat pid) && echo alive || echo dead`, "alive", "dead"},
	},
	"A signal to the locker": {
		{`$LOCK $L sh -c 'echo $$ >pid; exec sleep 600' & await '[ -s pid ]'; kill $!; wait; kill $(cat pid) && echo alive || echo dead`, "alive", "dead"},
	},
	"The command asks for its own lock": {{`$LOCK $L $LOCK -w 0.1 $L true; echo $?`, "1", "70"}},
	"`-s` while a writer waits": {
		{`hold -s; $LOCK $L true & await 'grep -q -- "-> FLOCK .* $! " /proc/locks || zklock ls $P | grep -q waiting'; $LOCK -sn $L true; echo $?`, "0", "1"},
	},
}

// An outcome is what a caller can tell apart, but for the words of a message.
type outcome struct {
	Status   int
	Stdout   string
	Complain bool
}

// underBoth runs script under util-linux's flock and under zklock.
func underBoth(t *testing.T, script string) (underFlock, underZklock outcome) {
	t.Helper()
	f := newFixture(t)
	flock, err := exec.LookPath("flock")
	require.NoError(t, err, "install util-linux")
	run := func(lock, path string) outcome {
		p := f.script(prelude+script, "LOCK="+lock, "L="+path)
		status := p.status()
		t.Log(p)
		return outcome{status, p.stdout.String(), p.stderr.String() != ""}
	}
	return run(flock, filepath.Join(t.TempDir(), "lock")), run(binary+" run", f.path)
}

func TestSameAsFlock(t *testing.T) {
	for _, script := range sameAsFlock {
		t.Run("", func(t *testing.T) {
			flock, zklock := underBoth(t, script)
			assert.Equal(t, flock, zklock, script)
			assert.NotEqual(t, 127, flock.Status, "the script itself is broken")
		})
	}
}

func TestUnlikeFlock(t *testing.T) {
	for name, differences := range unlikeFlock {
		for _, d := range differences {
			t.Run(regexp.MustCompile(`\W+`).ReplaceAllString(name, " "), func(t *testing.T) {
				flock, zklock := underBoth(t, d.script)
				assert.Equal(t, strings.Fields(d.flock), strings.Fields(flock.Stdout), "under flock")
				assert.Equal(t, strings.Fields(d.zklock), strings.Fields(zklock.Stdout), "under zklock")
			})
		}
	}
}

func TestManualListsTheDifferencesFromFlock(t *testing.T) {
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]+) \|`).FindAllStringSubmatch(manualSection(t, "Differences from flock"), -1) {
		listed = append(listed, row[1])
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(unlikeFlock)), listed)
}

// manualSection returns the text of docs/cli.md from a heading to the next.
func manualSection(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile(checkout + "/docs/cli.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "# "+heading+"\n")
	require.True(t, found, heading)
	section, _, _ = strings.Cut(section, "\n##")
	return section
}

// TestManualsCrontab runs the first example as three hosts' crons would: with sh, and no variables but cron's and its own.
func TestManualsCrontab(t *testing.T) {
	f := newFixture(t)
	_, crontab, _ := strings.Cut(manualSection(t, "The zklock command"), "```crontab\n")
	crontab, _, _ = strings.Cut(crontab, "```")
	require.NotContains(t, crontab, "%", "cron reads that as a line break")
	bin := t.TempDir()
	require.NoError(t, os.Symlink(binary, bin+"/zklock"))
	f.script(`echo 'echo group $$' >"$BIN/backup.sh"; chmod +x "$BIN/backup.sh"`, "BIN="+bin).exits(0)
	local := strings.NewReplacer("/usr/local/bin", bin, "zk1:2181,zk2:2181,zk3:2181", server.Servers()+f.path)
	lines := strings.Split(strings.TrimSpace(local.Replace(crontab)), "\n")
	host := func() *process {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "exec "+strings.SplitN(lines[len(lines)-1], " ", 6)[5])
		cmd.Env = append([]string{"HOME=" + bin, "LOGNAME=ops", "PATH=/usr/bin:/bin", "SHELL=/bin/sh"}, lines[:len(lines)-1]...)
		return start(t, cmd)
	}

	awaitGone(t, host().expectGroup())
	for range 2 {
		late := host().exits(0)
		assert.Empty(t, late.stdout.String()+late.stderr.String(), "it ran again, or cron would send mail")
	}
}
