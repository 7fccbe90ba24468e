//go:build !linux

package zklocktest

import "syscall"

// dieWithParent can ask for nothing here: only Linux has a parent-death signal.
func dieWithParent() *syscall.SysProcAttr { return nil }
