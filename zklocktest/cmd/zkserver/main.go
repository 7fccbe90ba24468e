// Zkserver runs a throwaway ZooKeeper to develop against.
//
// It prints the connect string as one line of standard output once the servers
// are ready, and serves until it is interrupted. Then it removes their data.
//
// Usage:
//
//	zkserver [-servers N] [-port PORT] [-until-eof]
//
// Package zklocktest describes the variables that choose between containers and
// local processes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/zklock/zklock/zklocktest"
)

func main() {
	servers := flag.Int("servers", 1, "the `number` of servers")
	port := flag.Int("port", 0, "the first server's client `port`, which the others count up from (default: free ones)")
	untilEOF := flag.Bool("until-eof", false, "also stop when standard input closes, so as to end with the parent process")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "zkserver takes only flags, not %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	if err := serve(*untilEOF, zklocktest.WithServers(*servers), zklocktest.WithPort(*port)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(untilEOF bool, opts ...zklocktest.Option) error {
	// Unless it is caught, SIGPIPE would end us without removing the servers.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if untilEOF {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // an error ends the input too
			stop()
		}()
	}
	ensemble, err := zklocktest.Launch(ctx, opts...)
	if err != nil {
		return err
	}
	if _, err = fmt.Println(ensemble.Servers()); err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, ensemble.Close())
}
