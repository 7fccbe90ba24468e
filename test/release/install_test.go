//go:build unix

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

// TestInstalling follows docs/installing.md, by each of its routes, on a copy of the work tree.
func TestInstalling(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	p := readPage(t, filepath.Join(checkout, "docs", "installing.md"))
	env := append(offlineEnvironment(t), "ZKLOCK_SERVERS="+zklocktest.Start(t).Servers())
	repository := copyWorkTree(t, env)

	for _, route := range []string{"From a git URL", "From module zips"} {
		t.Run(route, func(t *testing.T) {
			// Each route has a commit of its own, which the other cannot have left in the module cache.
			output(t, repository, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
				"commit", "--quiet", "--allow-empty", "--message", route)
			commit := output(t, repository, env, "git", "rev-parse", "HEAD")
			version := `v0\.0\.0-\d{14}-` + commit[:12]
			home := t.TempDir()
			saved := func(name string) string {
				text, err := os.ReadFile(filepath.Join(home, name))
				require.NoError(t, err)
				return string(text)
			}

			steps := script(t, p, route, "The library") + useTheFake + script(t, p, "The command", "The other modules") + useEverything
			out := output(t, repository, append(slices.Clone(env), "HOME="+home, "TMPDIR="+t.TempDir()), "sh", "-euc", steps)
			assert.Len(t, regexp.MustCompile(`(?m)^the library holds token [1-9]\d*$`).FindAllString(out, -1), 2, out)
			assert.Regexp(t, `(?m)^zklock version `+version+`$`, out)
			assert.Regexp(t, `(?m)^the command holds token [1-9]\d*$`, out)

			light := []string{"github.com/go-zookeeper/zk", modulePath}
			assert.Equal(t, light, modulesIn(saved("compiled-in"), `\tdep\t`))
			assert.Equal(t, light, modulesIn(saved("go.mod"), `(?:\t|require )`), "the library and the fake add two requirements")
			assert.NotRegexp(t, heavyModules, saved("light-graph"))
			assert.Regexp(t, heavyModules, saved("full-graph"))
			for _, name := range []string{"", "/zklockotel", "/zklocktest"} {
				assert.Regexp(t, `(?m)^hello `+modulePath+name+`@`+version+`$`, saved("full-graph"))
			}
		})
	}
}

// heavyModules are those that would upgrade a service's own, or bring dozens more.
const heavyModules = `opentelemetry|docker|moby|containerd|testcontainers|grpc`

// useTheFake continues in the user's module, and saves what the library costs it.
const useTheFake = `
cat > main_test.go <<'EOF'
package main

import (
	"testing"

	"github.com/zklock/zklock/zklockfake"
)

func TestFake(t *testing.T) {
	if err := zklockfake.New(t).Client().Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
}
EOF
go mod tidy
go test -vet=off
go build -o "$HOME/hello"
go version -m "$HOME/hello" > "$HOME/compiled-in"
go mod graph > "$HOME/light-graph"
cp go.mod "$HOME"
`

// useEverything imports the remaining packages, and runs the program again on a server
// from the installed zkserver.
const useEverything = `
cat > others.go <<'EOF'
package main

import (
	_ "github.com/zklock/zklock/zklockkrb5"
	_ "github.com/zklock/zklock/zklockotel"
	_ "github.com/zklock/zklock/zklocktest"
)
EOF
go mod tidy
go mod graph > "$HOME/full-graph"
mkfifo "$HOME/input"
go tool zkserver -until-eof < "$HOME/input" | { read -r ZKLOCK_SERVERS; go run .; } 3> "$HOME/input"
`

// modulesIn returns the module at the start of each line of text, after prefix.
func modulesIn(text, prefix string) (paths []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+prefix+`(\S+)\sv`).FindAllStringSubmatch(text, -1) {
		paths = append(paths, match[1])
	}
	return slices.Sorted(slices.Values(paths))
}

// script joins the blocks under the headings of p into a shell script, which saves a block of Go as main.go.
func script(t *testing.T, p page, headings ...string) string {
	t.Helper()
	var steps strings.Builder
	for _, heading := range headings {
		require.Contains(t, p.headings, heading)
		for _, b := range p.blocks {
			switch {
			case b.heading != heading:
			case b.language == "go":
				steps.WriteString("cat > main.go <<'EOF'\n" + b.code + "EOF\n")
			default:
				steps.WriteString(b.code)
			}
		}
	}
	return steps.String()
}

// offlineEnvironment returns settings under which go and git can reach nothing but local files.
// Dependencies are served from the user's module cache into a new one, which keeps the test's
// versions out of the former. The build cache stays the user's, and -trimpath lets it serve both.
func offlineEnvironment(t *testing.T) []string {
	t.Helper()
	// These complete the user's module cache, if an ordinary build has not needed all of it.
	for _, dir := range []string{".", "zklockotel", "zklocktest", "test"} {
		for _, args := range [][]string{{"mod", "tidy", "-diff"}, {"mod", "download"}, {"mod", "graph"}} {
			output(t, filepath.Join(checkout, dir), nil, "go", args...)
		}
	}

	setting := func(name string) string { return output(t, checkout, nil, "go", "env", name) }
	return []string{
		"GOENV=off", "GOWORK=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOPRIVATE=", "GONOPROXY=",
		"GOPROXY=file://" + filepath.Join(setting("GOMODCACHE"), "cache", "download"),
		"GOMODCACHE=" + t.TempDir(),
		"GOCACHE=" + setting("GOCACHE"),
		"GOFLAGS=-modcacherw -trimpath",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
}

// copyWorkTree returns a new repository in which the checkout's files, committed or not, are staged.
func copyWorkTree(t *testing.T, env []string) string {
	t.Helper()
	repository := t.TempDir()
	output(t, repository, env, "git", "init", "--quiet")
	output(t, checkout, env, "git", "--git-dir", filepath.Join(repository, ".git"), "--work-tree", ".", "add", "--all")
	output(t, repository, env, "git", "checkout-index", "--all")
	return repository
}
