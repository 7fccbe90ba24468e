//go:build unix && !linux

package main

import "syscall"

// startTied starts the ordered command. These systems cannot tie its life to the keeper's, so untie does nothing.
func startTied(o order) (group int, untie func(), err error) {
	group, err = spawn(o, &syscall.SysProcAttr{})
	return group, func() {}, err
}
