package release

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?m)(?:\]\(|^\[[^]^]+\]: +|(?:src|href)=")([^\s)"]+)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		assert.Empty(t, brokenLinks(t, p), "broken links in %s", p.file)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.md")
	require.NoError(t, os.WriteFile(file, []byte("# The `run` command, again\n"+
		"[good](a.md#the-run-command-again) [good](#the-run-command-again) [far](https://example.com/x) `m[k](x)`\n"+
		"[bad](b.md) [bad](a.md#nothing) ![bad](c.png)\n"+
		"[bad]: d.md\n"), 0o600))
	assert.Equal(t, []string{"b.md", "a.md#nothing", "c.png", "d.md"}, brokenLinks(t, readPage(t, file)))
}

// brokenLinks returns the relative links of p that name no file, or no heading in a page.
func brokenLinks(t *testing.T, p page) (broken []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
		target, err := url.Parse(match[1])
		require.NoError(t, err, p.file)
		if target.IsAbs() {
			continue
		}
		file := p.file
		if target.Path != "" {
			file = filepath.Join(filepath.Dir(p.file), target.Path)
		}
		_, err = os.Stat(file)
		toHeading := target.Fragment != "" && filepath.Ext(file) == ".md"
		if err != nil || toHeading && !slices.Contains(anchors(readPage(t, file)), target.Fragment) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

// anchors returns the names that GitHub gives to the headings of p.
func anchors(p page) (names []string) {
	seen := map[string]int{}
	for _, heading := range p.headings {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
