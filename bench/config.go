package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

type config struct {
	Rows       []string      `json:"rows"` // empty for the default run
	Contenders []contender   `json:"contenders"`
	Servers    []int         `json:"servers"`
	Rounds     int           `json:"rounds"`
	Sample     time.Duration `json:"sample_ns"`
	Warmup     time.Duration `json:"warmup_ns"`

	out        string
	cpuProfile string
}

func parseFlags(args []string, output io.Writer) (config, error) {
	c := config{Contenders: allContenders, Servers: []int{1, 3}}
	var rows []string
	for _, r := range allRows {
		rows = append(rows, r.name)
	}
	for _, p := range allProbes {
		rows = append(rows, p.name)
	}

	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(output)
	listFlag(flags, &c.Rows, "rows", "rows to run; by default all, and those without a target on one server only", rows)
	listFlag(flags, &c.Contenders, "contenders", "contenders to run; by default all", allContenders)
	listFlag(flags, &c.Servers, "servers", "numbers of servers to run on; by default both", c.Servers)
	flags.IntVar(&c.Rounds, "rounds", 5, "samples for each contender in each row")
	flags.DurationVar(&c.Sample, "sample", 500*time.Millisecond, "length of a sample's measured window")
	flags.DurationVar(&c.Warmup, "warmup", 10*time.Second, "load to warm ZooKeeper's JVM with, and as much again for Curator's")
	flags.StringVar(&c.out, "out", "out", "`directory` for report.md, chart.svg and results.json")
	flags.StringVar(&c.cpuProfile, "cpuprofile", "", "write a CPU profile to `file`; narrow it with pprof -tagfocus contender=zklock")
	if err := flags.Parse(args); err != nil {
		return c, err
	}

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case c.Rounds < 1 || c.Sample <= 0 || c.Warmup < 0:
		err = errors.New("-rounds and -sample must be positive, and -warmup not negative")
	case !slices.ContainsFunc(c.Servers, c.hasWork):
		err = errors.New("none of these contenders takes part in these rows")
	}
	if err != nil {
		_, _ = fmt.Fprintln(output, err)
	}
	return c, err
}

// listFlag defines a flag whose value is some of choices, separated by commas, in any letter case.
func listFlag[T comparable](flags *flag.FlagSet, list *[]T, name, usage string, choices []T) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = fmt.Sprint(choice)
	}
	known := strings.Join(names, ", ")
	flags.Func(name, "comma-separated `list` of "+usage+":\n"+known, func(value string) error {
		*list = nil
		for word := range strings.SplitSeq(value, ",") {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(word)) })
			if i < 0 {
				return fmt.Errorf("%q is not one of %s", word, known)
			}
			if !slices.Contains(*list, choices[i]) {
				*list = append(*list, choices[i])
			}
		}
		return nil
	})
}

func (c config) includes(name string, extra bool, servers int) bool {
	if len(c.Rows) == 0 {
		return !extra || servers == 1
	}
	return slices.Contains(c.Rows, name)
}

func (c config) contendersOf(r row) []contender {
	return filter(r.contenders, func(who contender) bool { return slices.Contains(c.Contenders, who) })
}

func (c config) rowsOn(servers int) []row {
	return filter(allRows, func(r row) bool { return c.includes(r.name, r.extra, servers) && len(c.contendersOf(r)) > 0 })
}

func (c config) probesOn(servers int) []probe {
	return filter(allProbes, func(p probe) bool { return c.includes(p.name, true, servers) && slices.Contains(c.Contenders, ours) })
}

func (c config) hasWork(servers int) bool {
	return len(c.rowsOn(servers))+len(c.probesOn(servers)) > 0
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
