package znode

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file is a stored format: services of different releases must turn a key
// into the same path. So it shares nothing with the parser of names or the check
// of paths, which may learn more, and its results never change.

// Escape turns any text into one valid path segment that is not a contender's
// name. It is injective.
func Escape(key string) string {
	switch key {
	case "":
		return "%"
	case ".":
		return "%2E"
	case "..":
		return "%2E%2E"
	}
	var segment []byte
	for key != "" {
		// A byte that is not UTF-8 decodes as U+FFFD, which is escaped.
		r, size := utf8.DecodeRuneInString(key)
		if r == '/' || r == '%' || r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			segment = appendEscaped(segment, key[:size])
		} else {
			segment = append(segment, key[:size]...)
		}
		key = key[size:]
	}
	escaped := string(segment)
	if last := len(escaped) - 1; reserved(escaped) {
		return string(appendEscaped(segment[:last], escaped[last:]))
	}
	return escaped
}

func appendEscaped(segment []byte, text string) []byte {
	for i := range len(text) {
		segment = fmt.Appendf(segment, "%%%02X", text[i])
	}
	return segment
}

// reserved reports whether format version 1 takes segment for a contender.
func reserved(segment string) bool {
	const digits = 10
	if len(segment) <= digits {
		return false
	}
	head := segment[:len(segment)-digits]
	number, err := strconv.ParseUint(segment[len(head):], 10, 64)
	if err != nil || number > 1<<31 {
		return false
	}
	unsigned, signed := strings.CutSuffix(head, "-")
	return endsInMarker(head) || signed && number >= 1<<31-1<<16 && endsInMarker(unsigned)
}

func endsInMarker(head string) bool {
	for _, marker := range [...]string{"lock-", "__WRIT__", "__READ__", "__lock__", "__rlock__"} {
		if strings.HasSuffix(head, marker) {
			return true
		}
	}
	for _, word := range [...]string{"lease-", "lock", "read-", "write-"} {
		// The byte before the word is read as Latin-1, whose letters are settled.
		if before, ok := strings.CutSuffix(head, word); ok && (before == "" || !unicode.IsLetter(rune(before[len(before)-1]))) {
			return true
		}
	}
	return false
}
