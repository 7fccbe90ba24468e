package release

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	// These keep what they need in this module's go.mod, for goList.
	_ "github.com/zklock/zklock/zklockkrb5"
	_ "github.com/zklock/zklock/zklockotel"
)

const (
	modulePath = "github.com/zklock/zklock"
	checkout   = "../.."
)

var publicPackages = []string{
	modulePath, modulePath + "/zklockfake", modulePath + "/zklockkrb5", modulePath + "/zklockotel", modulePath + "/zklocktest",
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// output runs a program in dir, with env added to the environment, and returns what it printed.
func output(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out[max(0, len(out)-2000):], &stderr)
	return strings.TrimSpace(string(out))
}

// checkoutFiles returns the files that match pattern, in any folder, unless git ignores them.
func checkoutFiles(t *testing.T, pattern string) (files []string) {
	t.Helper()
	for name := range strings.SplitSeq(output(t, checkout, nil, "git", "ls-files", "--cached", "--others", "--exclude-standard", pattern), "\n") {
		if info, err := os.Stat(filepath.Join(checkout, name)); err == nil && !info.IsDir() {
			files = append(files, filepath.Join(checkout, name))
		}
	}
	require.NotEmpty(t, files, pattern)
	return files
}

// goList returns the lines that "go list" prints in this module, which requires every public one.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	return strings.Split(output(t, ".", nil, "go", append([]string{"list"}, args...)...), "\n")
}

// newImporter returns an importer of whatever this module can build. It compiles
// packages as this test was compiled, so as to find them in the build cache.
func newImporter(t *testing.T) types.Importer {
	t.Helper()
	flags := []string{"-export", "-deps", "-f={{.ImportPath}}={{.Export}}"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	exports := map[string]string{}
	compile := func(paths ...string) {
		for _, line := range goList(t, slices.Concat(flags, paths)...) {
			path, file, _ := strings.Cut(line, "=")
			exports[path] = file
		}
	}
	compile(publicPackages...)
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			compile("-e", path) // -e leaves a bad path for the type checker to report
		}
		return os.Open(exports[path])
	})
}
