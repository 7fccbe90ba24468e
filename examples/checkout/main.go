// Checkout is an HTTP service that deducts stock under locks, with a readiness probe,
// graceful shutdown and Prometheus metrics.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/zklock/zklock/zklocktest"
)

type config struct {
	listen, servers, db string
	stock               int
	wait                time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flag.StringVar(&c.servers, "servers", "", "connect `string` of an existing ZooKeeper ensemble (default: start a temporary server)")
	flag.StringVar(&c.db, "db", "", "SQLite `file`, which replicas may share (default: a temporary one)")
	flag.IntVar(&c.stock, "stock", 20, "stock of sku-1, sku-2 and sku-3 in a new database")
	flag.DurationVar(&c.wait, "wait", 2*time.Second, "longest wait for an order's locks")
	flag.Parse()
	if err := c.check(flag.Args()); err != nil {
		fmt.Fprintf(os.Stderr, "error: %v (-h lists the flags)\n", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := c.run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (c *config) check(args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q", args[0])
	case c.listen == "":
		return errors.New("-listen needs an address, such as 127.0.0.1:8080")
	case c.stock < 0:
		return errors.New("-stock must not be negative")
	case c.wait < 0:
		return errors.New("-wait must not be negative")
	case c.db != "" && c.servers == "":
		return errors.New("-db needs -servers: a temporary ZooKeeper starts its tokens afresh, below the fences in a kept database")
	}
	return nil
}

// run supplies a temporary database and server where the flags name none. A real service calls serve directly.
func (c *config) run(ctx context.Context) error {
	if c.db == "" {
		dir, err := os.MkdirTemp("", "zklock-checkout-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		c.db = filepath.Join(dir, "checkout.db")
	}
	if c.servers == "" {
		fmt.Println("starting ZooKeeper...")
		ensemble, err := zklocktest.Launch(ctx)
		if err != nil {
			return err
		}
		defer ensemble.Close()
		c.servers = ensemble.Servers()
	}
	return serve(ctx, *c)
}
