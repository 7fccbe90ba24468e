package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// switchWords are the words for true and false that strconv lacks.
var switchWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// readEnvironment sets each flag that was not given from its ZKLOCK_ variable.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		name := "ZKLOCK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value, _ := unquote(strings.TrimFunc(os.Getenv(name), isBlank))
		if value == "" || f.Changed {
			return
		}
		if err := setFromVariable(f, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(errs...)
}

func setFromVariable(f *pflag.Flag, value string) error {
	if f.Value.Type() != "bool" {
		return f.Value.Set(value)
	}
	if f.Value.Set(cmp.Or(switchWords[strings.ToLower(value)], value)) != nil {
		return errors.New("expected true or false")
	}
	return nil
}

// isBlank reports whether r is one of the characters that come unseen with pasted text.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// unquote removes the quotes around a variable's value, which "docker --env-file" and cmd.exe leave on.
func unquote(value string) (inner string, quoted bool) {
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if rest, ok := strings.CutPrefix(value, quotes[0]); ok && strings.HasSuffix(rest, quotes[1]) {
			return strings.TrimSuffix(rest, quotes[1]), true
		}
	}
	return value, false
}

// readText returns the text of a file in UTF-8, or in UTF-16 with a byte order mark.
// An error leaves out the name, which may be a secret given in place of one.
func readText(name string) (string, error) {
	data, err := os.ReadFile(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		switch {
		case strings.Contains(name, "-----BEGIN"):
			return "", errors.New("expected the name of a file, not its contents")
		case strings.HasPrefix(name, "~"), strings.HasPrefix(name, "$"):
			return "", fmt.Errorf("%w: only a shell expands ~ and $, so write the name in full", pathErr.Err)
		}
		return "", pathErr.Err
	}
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return string(text), err
}
