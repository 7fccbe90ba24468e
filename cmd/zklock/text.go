package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// printable writes as Go escapes whatever in s a terminal might act on:
// control characters, direction overrides and bytes that are not UTF-8.
func printable(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if !strconv.IsGraphic(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

// printableJSON escapes what encoding/json leaves as it is and a terminal might act on,
// such as DEL and the C1 controls. The document, which must be compact, keeps its meaning.
func printableJSON(document []byte) string {
	var b strings.Builder
	for _, r := range string(document) {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// oneLine returns the text of err, which has several lines if err was joined.
func oneLine(err error) string {
	return strings.ReplaceAll(strings.ReplaceAll(err.Error(), "zklock: ", ""), "\n", "; ")
}

// warnf prints one line of zklock's own on standard error.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "zklock:", printable(fmt.Sprintf(format, args...)))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
