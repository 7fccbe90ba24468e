package release

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A page is a Markdown file, taken apart.
type page struct {
	file     string
	prose    string // all but the fenced blocks
	headings []string
	blocks   []block
}

// A block is a fenced code block.
type block struct {
	heading  string // the last one above it
	language string
	line     int // of its first line of code
	code     string
}

// manual returns every page of the checkout.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	for _, file := range checkoutFiles(t, "*.md") {
		pages = append(pages, readPage(t, file))
	}
	return pages
}

func readPage(t *testing.T, file string) page {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)

	p := page{file: file}
	var open *block
	var heading string
	for i, line := range strings.SplitAfter(string(text), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{heading: heading, language: strings.TrimSpace(language), line: i + 2}
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.code += line
		default:
			p.prose += line
			if title, ok := strings.CutPrefix(strings.TrimLeft(line, "#"), " "); ok && line[0] == '#' {
				heading = strings.TrimSpace(title)
				p.headings = append(p.headings, heading)
			}
		}
	}
	require.Nil(t, open, "%s ends inside a code block", file)
	return p
}
