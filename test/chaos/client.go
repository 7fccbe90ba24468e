package main

import (
	"bufio"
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
// The client writes reports to its standard output. Each byte on its standard input is an order, and the end of that
// input closes its sessions.
const clientCommand = "client"

// The orders.
const (
	orderWake byte = 'w' // the sleepy client locks now, unless it is at work
	orderStop byte = 's' // the workload stops
)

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
	wake, dismissed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(dismissed)
		obey(bufio.NewReader(os.Stdin), wake, stop)
	}()

	counters, err := store.Open(config.Dir, workload.QueueKeys())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, counters.Close()) }()
	report := reporter(os.Stdout)
	clients := map[history.Role]*zklock.Client{}
	for _, role := range []history.Role{history.Busy, history.Quiet, history.Sleepy} {
		if clients[role], err = connect(config.Servers, role, report); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, clients[role].Close()) }()
	}

	worker := &workload.Worker{
		Index: config.Index, Seed: config.Seed, FirstID: config.FirstID, Rate: config.Rate,
		Busy: clients[history.Busy], Quiet: clients[history.Quiet], Sleepy: clients[history.Sleepy], Wake: wake,
		Store: counters, Report: report,
	}
	worker.Run(working)
	report(history.Report{Idle: true})
	<-dismissed
	return nil
}

// obey follows the orders until they end.
func obey(orders io.ByteReader, wake chan<- struct{}, stop func()) {
	defer stop()
	for order, err := orders.ReadByte(); err == nil; order, err = orders.ReadByte() {
		if order == orderStop {
			stop()
			continue
		}
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func connect(servers string, role history.Role, report func(history.Report)) (*zklock.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), check.ResumeLimit)
	defer cancel()
	return zklock.Connect(ctx, servers,
		zklock.WithSessionTimeout(sessionTimeout),
		zklock.WithLogger(slog.Default().With("client", role)),
		zklock.WithObserver(zklock.Observer{Connection: func(event zklock.ConnectionEvent) {
			switch event.State {
			case zklock.StateExpired:
				report(history.Report{Expired: true})
			case zklock.StateConnected, zklock.StateReconnected:
				report(history.Report{Connected: &history.Connection{Role: role, Server: event.Server}})
			}
		}}))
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
