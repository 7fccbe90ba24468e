package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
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

// commandWords puts the library's errors in the command's terms, and on one line.
var commandWords = strings.NewReplacer(
	"zklock: ", "", "\n", "; ",
	"WithKazoo", "--kazoo", "WithPermits", "--permits", "WithTLS", "--tls", "WithDigestAuth", "--user and --password-file",
	"such as SASL", "such as SASL (see --sasl)",
)

func oneLine(err error) string { return commandWords.Replace(err.Error()) }

// warnf prints one line of zklock's own on standard error.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "zklock:", printable(fmt.Sprintf(format, args...)))
}

// remark is warnf for while zklock is in a lock's line. It gives up on a standard error that
// is blocked, as by Ctrl-S or a full pipe, so that the lock does not wait on a reader.
func remark(format string, args ...any) {
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		warnf(format, args...)
	}()
	select {
	case <-printed:
	case <-time.After(time.Second):
	}
}

// count returns such as "1 lock" or "2 locks".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
