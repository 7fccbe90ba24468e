package release

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite api.txt")

func TestAPIMatchesCheckedInFile(t *testing.T) {
	imports := newImporter(t)
	var sections []string
	for _, path := range publicPackages {
		pkg, err := imports.Import(path)
		require.NoError(t, err)
		sections = append(sections, describePackage(pkg))
	}
	actual := strings.Join(sections, "\n")

	file := filepath.Join(checkout, "api.txt")
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(actual), 0o644))
	}
	expected, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(expected), actual, "if the change is meant: make api")
	assert.NotContains(t, actual, "github.com/go-zookeeper/", "no go-zookeeper type belongs in the API")
}

// describePackage returns a line for each exported name, field and method of pkg.
func describePackage(pkg *types.Package) string {
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return other.Path()
	}
	lines := []string{"package " + pkg.Path()}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			lines = append(lines, describeType(object, qualify)...)
		case *types.Const:
			lines = append(lines, types.ObjectString(object, qualify)+" = "+object.Val().ExactString())
		default:
			lines = append(lines, types.ObjectString(object, qualify))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func describeType(object *types.TypeName, qualify types.Qualifier) []string {
	lines := []string{types.ObjectString(object, qualify)}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines[0] = "type " + object.Name() + " struct"
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", object.Name(), field.Name(), types.TypeString(field.Type(), qualify)))
			}
		}
	}
	ofValue := types.NewMethodSet(object.Type())
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		name, receiver := method.Obj().Name(), object.Name()
		if !token.IsExported(name) {
			continue
		}
		if ofValue.Lookup(nil, name) == nil {
			receiver = "*" + receiver
		}
		signature := strings.TrimPrefix(types.TypeString(method.Type(), qualify), "func")
		lines = append(lines, fmt.Sprintf("func (%s) %s%s", receiver, name, signature))
	}
	return lines
}

func TestExportedNamesAreDocumented(t *testing.T) {
	for _, path := range publicPackages {
		hasPackageComment := false
		for _, name := range goList(t, "-f={{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}", path) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			require.NoError(t, err)
			hasPackageComment = hasPackageComment || file.Doc != nil
			assert.Empty(t, undocumented(file), "names without a doc comment in %s", name)
		}
		assert.True(t, hasPackageComment, "%s has no package comment", path)
	}
}

func TestUndocumentedFindsEachKindOfName(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", `package p
func F() {}
type T struct{}
func (*T) M() {}
const C = 1
var (
	// Documented is.
	Documented, V2 int
	V int
)
// A group's comment covers its members.
const (A = 1; B = 2)
type hidden struct{}
func (hidden) M2() {}
`, parser.ParseComments)
	require.NoError(t, err)
	assert.Equal(t, []string{"F", "T", "M", "C", "V"}, undocumented(file))
}

// undocumented returns the exported functions, methods, types, constants and variables of file that
// have no comment, of their own or on their group. A type's comment may speak for its fields.
func undocumented(file *ast.File) (missing []string) {
	check := func(documented bool, names ...*ast.Ident) {
		for _, name := range names {
			if name.IsExported() && !documented {
				missing = append(missing, name.Name)
			}
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil || token.IsExported(strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*")) {
				check(decl.Doc != nil, decl.Name)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					check(decl.Doc != nil || spec.Doc != nil, spec.Name)
				case *ast.ValueSpec:
					check(decl.Doc != nil || spec.Doc != nil || spec.Comment != nil, spec.Names...)
				}
			}
		}
	}
	return missing
}
