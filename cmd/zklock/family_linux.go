package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// descendants returns the processes below root, each after its parent.
func descendants(root int) []relative {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil // /proc is missing, or has the numbers of another namespace
	}
	entries, _ := os.ReadDir("/proc") // it returns what it could read
	children := map[int][]relative{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has ended meanwhile
		_, fields, _ := strings.CutLast(string(stat), ") ")       // the name before it may hold anything
		var state string
		var parent, group int
		if _, err := fmt.Sscan(fields, &state, &parent, &group); err == nil {
			children[parent] = append(children[parent], relative{pid, group})
		}
	}
	found := []relative{{pid: root}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // a number that was reused during the look could close a cycle
	}
	return found[1:]
}
