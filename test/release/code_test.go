package release

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// preferredImports are the packages that a block may use without importing them, besides
// the standard library. Of two packages with one name, the one listed here wins.
var preferredImports = append([]string{
	"math/rand/v2",
	"text/template",
	"github.com/go-zookeeper/zk",
	"github.com/stretchr/testify/assert",
	"github.com/stretchr/testify/require",
	"go.opentelemetry.io/otel",
	"golang.org/x/sync/errgroup",
}, publicPackages...)

func TestCodeInTheManualCompiles(t *testing.T) {
	c := newChecker(t)
	var errs []error // one for each block
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if b.language == "go" {
				errs = append(errs, c.check(p.file, b))
			}
		}
	}
	require.NotEmpty(t, errs, "the manual has no Go")
	require.NoError(t, errors.Join(errs...))
}

func TestCheckerTellsGoodCodeFromBad(t *testing.T) {
	c := newChecker(t)
	for code, complaint := range map[string]string{
		"package main\nimport \"fmt\"\nfunc main() { fmt.Println() }":                "",
		"func f(c *zklock.Client) time.Duration { return c.SessionTimeout() }":       "",
		"client, err := zklock.Connect(ctx, \"\")\ndefer client.Close()\nreturn err": "",
		"path := struct{ n int }{}\nfmt.Println(path.n, client.Ping(ctx))":           "",
		"package main\nfunc main() { fmt.Println() }":                                "undefined: fmt",
		"func f() { client.Close() }":                                                "undefined: client",
		"_ = ctx\nclient.Mutex(\"/a\").Unlock()":                                     "page.md:11:",
		"held, err := client.Mutex(\"/a\").Lock(ctx)\nreturn err":                    "declared and not used: held",
		"if err != nil { ... }":                                                      "expected",
	} {
		err := c.check("page.md", block{line: 10, code: code})
		if complaint == "" {
			assert.NoError(t, err, code)
		} else {
			assert.ErrorContains(t, err, complaint, code)
		}
	}
}

// A checker puts blocks of Go through the compiler's type checker, against the compiled packages.
type checker struct {
	importer types.Importer
	paths    map[string]string // of the importable packages, by name
}

func newChecker(t *testing.T) *checker {
	t.Helper()
	c := &checker{importer: newImporter(t), paths: map[string]string{}}
	for _, line := range goList(t, append([]string{"-e", "-f={{.Name}} {{.ImportPath}}", "std"}, preferredImports...)...) {
		name, path, _ := strings.Cut(line, " ")
		hidden := strings.Contains(path, "internal") || strings.HasPrefix(path, "vendor/")
		if !hidden && (c.paths[name] == "" || slices.Contains(preferredImports, path)) {
			c.paths[name] = path
		}
	}
	return c
}

// check reports the errors in b, which is a whole file, top-level declarations, or statements.
// Statements get a function that returns an error, with ctx and client in scope.
func (c *checker) check(file string, b block) error {
	code := fmt.Sprintf("//line %s:%d:1\n%s\n", file, b.line, b.code)
	if parses(code, parser.PackageClauseOnly) {
		_, err := c.typeCheck(code)
		return err
	}
	const header = "package p\n"
	if !parses(header+code, 0) {
		code = "func _(ctx context.Context, client *zklock.Client) error {\n{\n" + code + "}\nreturn nil\n}\n"
	}
	undefined, _ := c.typeCheck(header + code)
	var imports strings.Builder
	for name := range undefined {
		if path, ok := c.paths[name]; ok {
			fmt.Fprintf(&imports, "import %q\n", path)
		}
	}
	_, err := c.typeCheck(header + imports.String() + code)
	return err
}

func parses(source string, mode parser.Mode) bool {
	_, err := parser.ParseFile(token.NewFileSet(), "", source, mode)
	return err == nil
}

// typeCheck returns the errors in source, and each undefined x of an x.y.
func (c *checker) typeCheck(source string) (undefined map[string]bool, err error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: c.importer, Error: func(next error) { err = errors.Join(err, next) }}
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	pkg, _ := config.Check("p", files, []*ast.File{file}, &info) // config.Error has had every error

	undefined = map[string]bool{}
	for node := range ast.Preorder(file) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		if x, ok := selector.X.(*ast.Ident); ok && info.Uses[x] == nil {
			// Uses lacks the names within an expression that an earlier error spoiled.
			if _, object := pkg.Scope().Innermost(x.Pos()).LookupParent(x.Name, x.Pos()); object == nil {
				undefined[x.Name] = true
			}
		}
	}
	return undefined, err
}
