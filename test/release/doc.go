// Package release has only tests, of what users receive: the public API, the
// dependencies, the code and links in the manual, and installation.
//
// After a deliberate change to the API, "make api" rewrites api.txt.
package release
