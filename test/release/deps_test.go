package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRootPackageCompilesInOnlyGoZookeeper(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		modules := strings.Fields(output(t, checkout, []string{"GOOS=" + system},
			"go", "list", "-deps", "-f={{if not .Standard}}{{.Module.Path}}{{end}}", modulePath))
		slices.Sort(modules)
		assert.Equal(t, []string{"github.com/go-zookeeper/zk", modulePath}, slices.Compact(modules), system)
	}
}

func TestCommandUsesOnlyThePublicAPI(t *testing.T) {
	imports := goList(t, `-f={{join .Imports "\n"}}`, modulePath+"/cmd/zklock")
	assert.Equal(t, []string{modulePath}, slices.DeleteFunc(imports, func(path string) bool {
		return !strings.HasPrefix(path, modulePath) && !strings.HasPrefix(path, "github.com/go-zookeeper/")
	}))
}
