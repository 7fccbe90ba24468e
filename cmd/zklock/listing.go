package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zklock/zklock"
)

// A lockState is one lock's contenders, in queue order.
type lockState struct {
	path       string
	contenders []zklock.Contender
}

func splitHolders(contenders []zklock.Contender) (holders, waiters []zklock.Contender) {
	for _, c := range contenders {
		if c.Holding {
			holders = append(holders, c)
		} else {
			waiters = append(waiters, c)
		}
	}
	return holders, waiters
}

func ownerText(c zklock.Contender) string { return cmp.Or(printable(c.Owner), "-") }

// age is how long c has been in the queue. Since comes from a server's clock, which may be ahead.
func age(c zklock.Contender, now time.Time) time.Duration {
	return max(now.Sub(c.Since), 0).Truncate(time.Second)
}

// formatTable returns a heading and a row for each contender.
// The owner comes last, where its length and its spaces disturb no other column.
func formatTable(locks []lockState, now time.Time) string {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "PATH\tSTATE\tMODE\tAGE\tOWNER") // a strings.Builder takes every write
	for _, lock := range locks {
		for _, c := range lock.contenders {
			state := "waiting"
			if c.Holding {
				state = "holding"
			}
			if c.Revoked {
				state += ",revoked"
			}
			_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", printable(lock.path), state, c.Mode, age(c, now), ownerText(c))
		}
	}
	_ = w.Flush()
	return table.String()
}

type jsonContender struct {
	Path       string    `json:"path"`
	Node       string    `json:"node"`
	Owner      string    `json:"owner"`
	Mode       string    `json:"mode"`
	Holding    bool      `json:"holding"`
	Revoked    bool      `json:"revoked"`
	Since      time.Time `json:"since"`
	AgeSeconds int64     `json:"age_seconds"`
}

// formatJSON returns one line: an array with an object for each contender.
func formatJSON(locks []lockState, now time.Time) (string, error) {
	rows := []jsonContender{}
	for _, lock := range locks {
		for _, c := range lock.contenders {
			rows = append(rows, jsonContender{
				Path: lock.path, Node: c.Node, Owner: c.Owner, Mode: c.Mode.String(), Holding: c.Holding, Revoked: c.Revoked,
				Since: c.Since.UTC(), AgeSeconds: int64(age(c, now).Seconds()),
			})
		}
	}
	document, err := json.Marshal(rows)
	return printableJSON(document) + "\n", err
}
