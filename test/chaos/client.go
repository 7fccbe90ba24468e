package main

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/check"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/store"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

// The runner starts a client as `chaos client <clientConfig as JSON>`.
// The client writes reports to its standard output. A byte on its standard input stops the workload, and the end of that
// input closes its sessions.
const clientCommand = "client"

// sessionTimeout is shorter than the 10 s for which a follower goes on answering after it has lost its leader.
const sessionTimeout = 6 * time.Second

type clientConfig struct {
	Index   int
	Seed    uint64
	FirstID history.HoldID
	Rate    int
	Servers string
	Dir     string // of the store and the reports
}

func clientMain(configJSON string) (err error) {
	var config clientConfig
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		return err
	}
	working, stop := context.WithCancel(context.Background())
	dismissed := make(chan struct{})
	go func() {
		defer close(dismissed)
		_, _ = os.Stdin.Read(make([]byte, 1)) // An error means the same as a byte.
		stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()

	counters, err := store.Open(config.Dir, workload.QueueKeys())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, counters.Close()) }()
	report := reporter(os.Stdout)
	busy, err := connect(config.Servers, "busy", func(event zklock.ConnectionEvent) { reportExpiry(report, event) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, busy.Close()) }()
	quiet, err := connect(config.Servers, "quiet", func(event zklock.ConnectionEvent) {
		reportExpiry(report, event)
		if event.State == zklock.StateConnected || event.State == zklock.StateReconnected {
			report(history.Report{Server: event.Server})
		}
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, quiet.Close()) }()

	worker := &workload.Worker{
		Index: config.Index, Seed: config.Seed, FirstID: config.FirstID, Rate: config.Rate,
		Busy: busy, Quiet: quiet, Store: counters, Report: report,
	}
	worker.Run(working)
	report(history.Report{Idle: true})
	<-dismissed
	return nil
}

func connect(servers, name string, observe func(zklock.ConnectionEvent)) (*zklock.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), check.ResumeLimit)
	defer cancel()
	return zklock.Connect(ctx, servers,
		zklock.WithSessionTimeout(sessionTimeout),
		zklock.WithLogger(slog.Default().With("client", name)),
		zklock.WithObserver(zklock.Observer{Connection: observe}))
}

func reportExpiry(report func(history.Report), event zklock.ConnectionEvent) {
	if event.State == zklock.StateExpired {
		report(history.Report{Expired: true})
	}
}

// reporter writes each report at once, so that it survives a kill.
func reporter(file io.Writer) func(history.Report) {
	var mu sync.Mutex
	encoder := gob.NewEncoder(file)
	return func(report history.Report) {
		mu.Lock()
		defer mu.Unlock()
		if err := encoder.Encode(report); err != nil {
			panic(err) // A history with gaps must not pass.
		}
	}
}
