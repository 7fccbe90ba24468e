// Package rolling has only tests, of a rolling deploy: the first release, built from
// git and run as a process of its own, shares locks with the working tree.
package rolling
