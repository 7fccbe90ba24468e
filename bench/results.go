package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// results is everything that a run found, with those that it was merged into.
type results struct {
	Runs       []runRecord       `json:"runs"`
	Machine    machine           `json:"machine"`
	Versions   map[string]string `json:"versions"`
	RoundTrips roundTrips        `json:"round_trips"`
	Rows       []*rowResult      `json:"rows"`
	Probes     []probeResult     `json:"probes"`
}

type runRecord struct {
	Started time.Time     `json:"started"`
	Elapsed time.Duration `json:"elapsed_ns"`
	Config  config        `json:"config"`
	Stopped string        `json:"stopped_early,omitempty"`
}

const resultsFile = "results.json"

func readResults(dir string) (*results, error) {
	raw, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err != nil {
		return nil, fmt.Errorf("no results to merge into: %w", err)
	}
	r := new(results)
	if err := json.Unmarshal(raw, r); err != nil {
		return nil, fmt.Errorf("%s in %s: %w", resultsFile, dir, err)
	}
	if len(r.Runs) == 0 || r.Versions == nil {
		return nil, fmt.Errorf("%s in %s is not from this version of the benchmark: run without -merge", resultsFile, dir)
	}
	return r, nil
}

func (r *results) write(dir string) error {
	raw, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	files := map[string]string{resultsFile: string(raw) + "\n", "report.md": r.report(), "performance.svg": r.chart()}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// find returns a row's result, which is empty if the row was not run.
func (r *results) find(p profile, row row) *rowResult {
	if i := slices.IndexFunc(r.Rows, func(x *rowResult) bool { return x.Profile == p && x.Row == row.name }); i >= 0 {
		return r.Rows[i]
	}
	return &rowResult{Row: row.name, Profile: p, Workload: row.workload}
}

// open returns the result that a row's samples go into. It keeps earlier series only of the same workload.
func (r *results) open(p profile, row row) *rowResult {
	result := r.find(p, row)
	if !slices.Contains(r.Rows, result) {
		r.Rows = append(r.Rows, result)
	}
	if result.Workload != row.workload {
		result.Workload, result.Series = row.workload, nil
	}
	return result
}

func (r *results) putProbe(p probeResult) {
	r.Probes = append(slices.DeleteFunc(r.Probes, func(old probeResult) bool { return old.Probe == p.Probe && old.Profile == p.Profile }), p)
}

// A failure is a sample that gave no figures.
type failure struct {
	contender contender
	row       string
	profile   profile
	text      string
}

func (r *results) failures() (all []failure) {
	for _, row := range r.Rows {
		for _, s := range row.Series {
			for _, text := range s.Failures {
				all = append(all, failure{s.Contender, row.Row, row.Profile, text})
			}
		}
	}
	for _, p := range r.Probes {
		for _, text := range p.Failures {
			all = append(all, failure{ours, p.Probe, p.Profile, text})
		}
	}
	return all
}

func (r *results) ourFailures() error {
	if n := len(filter(r.failures(), func(f failure) bool { return f.contender.isOurs() })); n > 0 {
		return fmt.Errorf("%d of zklock's samples failed", n)
	}
	return nil
}
