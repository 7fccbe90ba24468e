package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// catch returns a channel that receives the signals from now on. One that zklock was started
// ignoring, as under nohup, is left alone, so that the command ignores it too.
func catch(signals ...os.Signal) chan os.Signal {
	caught := make(chan os.Signal, 32)
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// interruptible calls fn with a context that the first of signals ends,
// and in that case returns the signal's exit status in place of fn's result.
func interruptible(ctx context.Context, signals <-chan os.Signal, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = fn(ctx)
	}()
	select {
	case <-done:
		return err
	case sig := <-signals:
		cancel()
		<-done
		return &exitError{status: exitSignalBase + int(signalNumber(sig))}
	}
}

func signalNumber(sig os.Signal) syscall.Signal {
	number, _ := sig.(syscall.Signal) // package signal delivers no other type
	return number
}

// asksToEnd reports whether sig is one of those that people and service managers end a program with.
func asksToEnd(sig os.Signal) bool {
	return sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT || sig == syscall.SIGABRT
}
