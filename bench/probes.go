package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock"
)

// A probe measures one of zklock's calls, or its cost at some size, outside the comparison with peers.
type probe struct {
	name  string
	title string
	once  bool // long enough to need no rounds
	run   func(ctx context.Context, env probeEnv) ([]figure, error)
}

type probeEnv struct {
	*stage
	client *zklock.Client
	root   string // an empty directory on ZooKeeper
}

func (env probeEnv) server() string { return env.zookeeper.addresses[0] }
func (env probeEnv) path() string   { return env.root + "/k" }

type unit string

const (
	unitNanoseconds unit = "ns"
	unitBytes       unit = "bytes"
)

type figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  unit    `json:"unit"`
}

func timeFigure(name string, d time.Duration) figure {
	return figure{Name: name, Value: float64(d), Unit: unitNanoseconds}
}

type probeResult struct {
	Probe    string     `json:"probe"`
	Profile  profile    `json:"profile"`
	Rounds   [][]figure `json:"rounds"` // each has the same figures in the same order
	Failures []string   `json:"failures,omitempty"`
}

var allProbes = []probe{
	{name: "waiters-1k", title: "1,000 waiters on one lock", run: probeWaiters(1_000)},
	{name: "waiters-10k", title: "10,000 waiters on one lock", run: probeWaiters(10_000)},
	{name: "keys-10k", title: "10,000 keys, each locked once by one of 64 goroutines", once: true, run: probeKeys(10_000)},
	{name: "keys-100k", title: "100,000 keys, likewise", once: true, run: probeKeys(100_000)},
	{name: "trylock", title: "TryLock", run: probeTryLock},
	{name: "reentry", title: "Re-entry: Lock and Unlock under a hold", run: probeReentry},
	{name: "contenders", title: "Contenders of a lock with 10 holders", run: probeContenders},
	{name: "connect", title: "Connect", run: probeConnect},
	{name: "run", title: "`zklock run PATH -- true`", run: probeRun},
}

const probeTimeout = 3 * time.Minute

func (s *stage) measureProbe(ctx context.Context, p probe) probeResult {
	result := probeResult{Probe: p.name, Profile: s.profile}
	rounds := s.config.Rounds
	if p.once {
		rounds = 1
	}
	for round := 1; round <= rounds; round++ {
		figures, err := s.runProbe(ctx, p)
		if ctx.Err() != nil {
			break
		}
		label := fmt.Sprintf("%s, %s, round %d/%d:", s.profile, p.name, round, rounds)
		if err != nil {
			progress("%s FAILED: %v", label, err)
			result.Failures = append(result.Failures, fmt.Sprintf("round %d: %v", round, err))
			break
		}
		progress("%s %s %s", label, figures[0].Name, figures[0].Unit.format(figures[0].Value))
		result.Rounds = append(result.Rounds, figures)
	}
	return result
}

func (s *stage) runProbe(ctx context.Context, p probe) (figures []figure, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	env := probeEnv{stage: s}
	if env.root, err = s.newDir(); err != nil {
		return nil, err
	}
	if env.client, err = zklock.Connect(ctx, env.server()); err != nil {
		return nil, err
	}
	figures, err = p.run(ctx, env)
	return figures, errors.Join(err, env.client.Close(), s.zookeeper.remove(env.root))
}
