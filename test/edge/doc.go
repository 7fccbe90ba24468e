// Package edge tests zklock at the edges of what it is deployed into: servers that are old, overloaded
// or oddly configured, peers that cannot see it, slow links, and crowds of thousands.
package edge
