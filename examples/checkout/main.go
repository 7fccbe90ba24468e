// Checkout is an HTTP service that deducts stock under locks, with a readiness probe,
// graceful shutdown and Prometheus metrics.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"path/filepath"
	"time"

	"github.com/zklock/zklock/examples/internal/demo"
)

type config struct {
	listen, servers, db string
	stock               int
	wait                time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flag.StringVar(&c.servers, "servers", "", demo.ServersUsage)
	flag.StringVar(&c.db, "db", "", "SQLite `file`, which replicas may share (default: a temporary one)")
	flag.IntVar(&c.stock, "stock", 20, "stock of sku-1, sku-2 and sku-3 in a new database")
	flag.DurationVar(&c.wait, "wait", 2*time.Second, "longest wait for an order's locks")
	demo.Main(c.check, c.run)
}

func (c *config) check() error {
	switch {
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

func (c *config) run(ctx context.Context) error {
	return demo.WithTempDir(func(dir string) error {
		return demo.WithZooKeeper(ctx, c.servers, func(servers string) error {
			c.servers, c.db = servers, cmp.Or(c.db, filepath.Join(dir, "checkout.db"))
			return serve(ctx, *c)
		})
	})
}
