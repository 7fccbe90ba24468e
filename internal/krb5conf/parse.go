package krb5conf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// maxIncludeDepth stops a file that includes itself.
const maxIncludeDepth = 10

var (
	sectionLine     = regexp.MustCompile(`^\[\s*([^\]]*?)\s*\]\*?$`)
	includeLine     = regexp.MustCompile(`^include(?:dir)?\s+([^=\s].*)$`)
	comment         = regexp.MustCompile(`(^|\s)[#;].*`)
	includedName    = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	errIncludeDepth = errors.New("the includes go round in a circle")
)

// relations maps the sections and the name of a setting, joined by key, to its
// values in the order in which they were read.
type relations map[string][]string

func key(names ...string) string { return strings.Join(names, "\n") }

// read adds a file, or those of a directory's files that are not backups.
func (r relations) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return errIncludeDepth
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.readFile(path, depth)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedName.MatchString(entry.Name()) {
			err = r.readFile(filepath.Join(path, entry.Name()), depth)
		}
	}
	return err
}

// readFile never quotes a line in its error: the file may be a keytab, named by mistake.
func (r relations) readFile(path string, depth int) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := strings.TrimPrefix(string(content), "\uFEFF")
	if strings.Contains(text, "\x00") {
		return fmt.Errorf("%s is not UTF-8 text", path)
	}
	file := parser{relations: r}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if include := includeLine.FindStringSubmatch(line); include != nil {
			err = r.read(include[1], depth+1)
		} else {
			err = file.add(line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}

// A parser reads the lines of one file.
type parser struct {
	relations relations
	open      []string // the section, and the braces within it
	valueless string   // the name in the last "name =", whose { may be on the next line
}

func (p *parser) add(line string) error {
	if section := sectionLine.FindStringSubmatch(line); section != nil {
		if len(p.open) > 1 {
			return errors.New("a section begins before the last { is closed")
		}
		p.open = []string{strings.ToLower(section[1])}
		return nil
	}
	name, value, isSetting := strings.Cut(line, "=")
	name, value = strings.TrimRight(name, " \t*"), strings.TrimSpace(value)
	switch {
	case line == "":
	case len(p.open) == 0:
		// MIT Kerberos skips whatever precedes the first section.
		if isSetting || line[0] == '[' {
			return errors.New("expected a section, such as [libdefaults]")
		}
	case line == "{" && p.valueless != "":
		p.open, p.valueless = append(p.open, p.valueless), ""
	case line[0] == '}':
		if len(p.open) == 1 {
			return errors.New("a } without a {")
		}
		p.open = p.open[:len(p.open)-1]
	case !isSetting || name == "":
		return errors.New("expected name = value")
	case value == "":
		p.valueless = name
	case value == "{":
		p.open = append(p.open, name)
	case value[0] == '{':
		return errors.New("a { must end its line")
	default:
		setting := key(key(p.open...), strings.ToLower(name))
		p.relations[setting] = append(p.relations[setting], strings.Trim(value, `"`))
	}
	return nil
}
