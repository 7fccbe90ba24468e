package release

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

func TestRootPackageCompilesInOnlyGoZookeeper(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		modules := strings.Fields(output(t, checkout, []string{"GOOS=" + system},
			"go", "list", "-deps", "-f={{if not .Standard}}{{.Module.Path}}{{end}}", modulePath))
		slices.Sort(modules)
		assert.Equal(t, []string{"github.com/go-zookeeper/zk", modulePath}, slices.Compact(modules), system)
	}
}

// A module of ours that is required at any other version cannot be installed: v0.0.0
// outranks the version of every commit, and does not exist.
func TestModulesRequireEachOtherAtTheLowestVersion(t *testing.T) {
	for _, name := range checkoutFiles(t, "*go.mod") {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		file, err := modfile.Parse(name, text, nil)
		require.NoError(t, err)
		for _, r := range file.Require {
			if strings.HasPrefix(r.Mod.Path, modulePath) {
				assert.Equal(t, module.ZeroPseudoVersion("v0"), r.Mod.Version, "%s in %s", r.Mod.Path, name)
			}
		}
	}
}

func TestCommandUsesOnlyThePublicAPI(t *testing.T) {
	imports := strings.Fields(output(t, checkout, nil, "go", "list", `-f={{join .Imports " "}}`, "./cmd/zklock"))
	assert.Subset(t, publicPackages, slices.DeleteFunc(imports, func(path string) bool {
		return !strings.HasPrefix(path, modulePath) && !strings.HasPrefix(path, "github.com/go-zookeeper/")
	}))
}
