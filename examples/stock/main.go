// Stock has buyers in several processes compete for too little stock, and checks what was sold.
//
// The code to copy is in package shop. This package starts the processes and counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/zklock/zklock/examples/internal/demo"
	"github.com/zklock/zklock/examples/stock/shop"
)

type config struct {
	buyers, processes, stock, products int
	wait                               time.Duration
	servers                            string
	noLock                             bool

	// Set by the parent, for a buying process.
	process int
	db      string
}

func main() {
	var c config
	flag.IntVar(&c.buyers, "buyers", 50, "buyers in all, each placing one order")
	flag.IntVar(&c.processes, "processes", 5, "processes that share the buyers")
	flag.IntVar(&c.stock, "stock", 20, "stock of each product")
	flag.IntVar(&c.products, "products", 1, "products on sale; above 1, most orders have several items")
	flag.DurationVar(&c.wait, "wait", 5*time.Second, "longest wait for an order's locks")
	flag.StringVar(&c.servers, "servers", "", demo.ServersUsage)
	flag.BoolVar(&c.noLock, "no-lock", false, "show an oversell: turns off "+defences)
	flag.IntVar(&c.process, "child", 0, "internal: run as the buying process with this number")
	flag.StringVar(&c.db, "child-db", "", "internal: the database of a buying process")
	demo.Main(c.check, c.run)
}

func (c *config) check() error {
	switch {
	case c.buyers < 1 || c.buyers > 100_000:
		return errors.New("-buyers must be from 1 to 100000")
	case c.processes < 1 || c.processes > 50:
		return errors.New("-processes must be from 1 to 50")
	case c.products < 1 || c.products > 100:
		return errors.New("-products must be from 1 to 100")
	case c.stock < 0:
		return errors.New("-stock must not be negative")
	case c.wait < 0:
		return errors.New("-wait must not be negative")
	case (c.process > 0) != (c.db != ""):
		return errors.New("-child and -child-db are set by the demo itself")
	}
	return nil
}

func (c *config) run(ctx context.Context) error {
	switch {
	case c.process > 0:
		return c.runBuyers(ctx)
	case c.noLock:
		fmt.Println("turned off:", defences)
		return c.runSale(ctx, "")
	}
	return demo.WithZooKeeper(ctx, c.servers, func(servers string) error { return c.runSale(ctx, servers) })
}

func (c *config) sku(i int) string { return fmt.Sprintf("sku-%d", i%c.products+1) }

// order returns the order of a buyer, counted from 0. The orders go through every run of
// neighbouring products, so that they overlap in many ways.
func (c *config) order(buyer int) shop.Order {
	items := map[string]int{}
	for i := range buyer/c.products%c.products + 1 {
		items[c.sku(buyer+i)] = 1
	}
	return shop.Order{Key: fmt.Sprintf("buyer-%d", buyer+1), Items: items}
}
