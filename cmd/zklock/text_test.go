package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBytesThatAreNotTextAreEscaped(t *testing.T) {
	assert.Equal(t, `a\x9b\xff"`+"\ufffd", printable("a\x9b\xff\"\ufffd"))
}
