//go:build unix

package release

import (
	"os"
	"path/filepath"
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

	for _, route := range []string{"From a git URL", "From a module zip"} {
		t.Run(route, func(t *testing.T) {
			// Each route has a commit of its own, which the other cannot have left in the module cache.
			output(t, repository, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
				"commit", "--quiet", "--allow-empty", "--message", route)
			commit := output(t, repository, env, "git", "rev-parse", "HEAD")
			user := []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}

			out := output(t, repository, slices.Concat(env, user), "sh", "-euc", script(t, p, route, "The library", "The command"))
			assert.Regexp(t, `(?m)^the library holds token [1-9]\d*$`, out)
			assert.Regexp(t, `(?m)^zklock version v0\.0\.0-\d{14}-`+commit[:12]+`$`, out)
			assert.Regexp(t, `(?m)^the command holds token [1-9]\d*$`, out)
		})
	}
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
// versions out of the former. The build cache stays the user's.
func offlineEnvironment(t *testing.T) []string {
	t.Helper()
	// These complete the user's module cache, if an ordinary build has not needed all of it.
	output(t, checkout, nil, "go", "mod", "graph")
	goList(t, "-deps", "./cmd/zklock", "./test/release/modzip")

	setting := func(name string) string { return output(t, checkout, nil, "go", "env", name) }
	return []string{
		"GOENV=off", "GOWORK=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOPRIVATE=", "GONOPROXY=",
		"GOPROXY=file://" + filepath.Join(setting("GOMODCACHE"), "cache", "download"),
		"GOMODCACHE=" + t.TempDir(),
		"GOCACHE=" + setting("GOCACHE"),
		"GOFLAGS=-modcacherw",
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
