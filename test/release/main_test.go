package release

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const (
	modulePath = "github.com/zklock/zklock"
	checkout   = "../.."
)

var publicPackages = []string{modulePath, modulePath + "/zklocktest", modulePath + "/zklockotel"}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// output runs a program in dir, with env added to the environment, and returns what it printed.
func output(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

// goList returns the lines that "go list" prints in the checkout.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	return strings.Split(output(t, checkout, nil, "go", append([]string{"list"}, args...)...), "\n")
}

// newImporter returns an importer of whatever the checkout can build. It compiles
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
