package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

type config struct {
	Rows       []string      `json:"rows"` // empty for the default run
	Contenders []contender   `json:"contenders"`
	Profiles   []profile     `json:"profiles"`
	Loads      []float64     `json:"loads"` // nil for each row's own
	Thorough   bool          `json:"thorough"`
	Rounds     int           `json:"rounds"`
	Sample     time.Duration `json:"sample_ns"`
	Steady     time.Duration `json:"steady_ns"`
	Warmup     time.Duration `json:"warmup_ns"`

	out        string
	merge      bool
	cpuProfile string
}

func parseFlags(args []string, output io.Writer) (config, error) {
	c := config{Contenders: allContenders, Profiles: allProfiles}
	var rows []string
	for _, r := range slices.Concat(zoneRows, loopbackRows) {
		rows = append(rows, r.name)
	}
	for _, p := range allProbes {
		rows = append(rows, p.name)
	}

	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(output)
	listFlag(flags, &c.Rows, "rows", "rows to run; by default all, some on loopback with one server only", rows)
	listFlag(flags, &c.Contenders, "contenders", "contenders to run; by default all", allContenders)
	listFlag(flags, &c.Profiles, "profiles", "profiles to run; by default all", allProfiles)
	flags.Func("loads", "comma-separated `multiples` to offer in the sale and overload rows, in place of their own", c.setLoads)
	flags.IntVar(&c.Rounds, "rounds", 3, "samples of zklock and of the closest peers in each row")
	flags.BoolVar(&c.Thorough, "thorough", false, "give every contender all rounds and all loads, however far behind it is")
	flags.DurationVar(&c.Sample, "sample", 500*time.Millisecond, "length of a measured window on loopback")
	flags.DurationVar(&c.Steady, "steady", 2*time.Second, "length of an open loop's measured window; a closed loop in zones gets half")
	flags.BoolVar(&c.merge, "merge", false, "keep the results in -out, and replace only those that are measured again")
	flags.DurationVar(&c.Warmup, "warmup", 10*time.Second, "load to warm ZooKeeper's JVM with, and as much again for Curator's")
	flags.StringVar(&c.out, "out", "out", "`directory` for report.md, performance.svg and results.json")
	flags.StringVar(&c.cpuProfile, "cpuprofile", "", "write a CPU profile to `file`; narrow it with pprof -tagfocus contender=zklock")
	if err := flags.Parse(args); err != nil {
		return c, err
	}

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case c.Rounds < 1 || c.Sample <= 0 || c.Steady <= 0 || c.Warmup < 0:
		err = errors.New("-rounds, -sample and -steady must be positive, and -warmup not negative")
	case !slices.ContainsFunc(c.Profiles, c.hasWork):
		err = errors.New("none of these contenders takes part in these rows and profiles")
	}
	if err != nil {
		_, _ = fmt.Fprintln(output, err)
	}
	return c, err
}

func (c *config) setLoads(list string) error {
	const most = 1000
	c.Loads = nil
	for word := range strings.SplitSeq(list, ",") {
		load, err := strconv.ParseFloat(strings.TrimRight(strings.TrimSpace(word), "x×"), 64)
		if valid := err == nil && load > 0 && load <= most; !valid {
			return fmt.Errorf("%q is not a multiple above 0 and up to %d, such as 4 or 0.5", word, most)
		}
		if !slices.Contains(c.Loads, load) {
			c.Loads = append(c.Loads, load)
		}
	}
	return nil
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

func (c config) includes(name string, extra bool, p profile) bool {
	if len(c.Rows) == 0 {
		return !extra || p != threeServers
	}
	return slices.Contains(c.Rows, name)
}

func (c config) contendersOf(r row) []contender {
	return filter(r.contenders, func(who contender) bool { return slices.Contains(c.Contenders, who) })
}

func (c config) rowsOn(p profile) []row {
	return filter(p.rows(), func(r row) bool { return c.includes(r.name, r.extra, p) && len(c.contendersOf(r)) > 0 })
}

func (c config) probesOn(p profile) []probe {
	if p == threeZones || !slices.Contains(c.Contenders, ours) {
		return nil
	}
	return filter(allProbes, func(probe probe) bool { return c.includes(probe.name, true, p) })
}

func (c config) hasWork(p profile) bool { return len(c.rowsOn(p))+len(c.probesOn(p)) > 0 }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
