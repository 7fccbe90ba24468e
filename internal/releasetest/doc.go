// Package releasetest has only tests, of what users receive: the public API, the
// dependencies, the code and links in the manual, and installation.
//
// After a deliberate change to the API, rewrite api.txt with
//
//	go test ./internal/releasetest -run TestAPI -update
package releasetest
