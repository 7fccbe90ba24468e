// Stock has buyers in several processes compete for too little stock, and checks what was sold: first in one
// rush, and then in a sustained sale.
//
// The code to copy is in package shop. This package starts the processes and counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/zklock/zklock/zklocktest"
)

type config struct {
	buyers, processes, stock, products, rate int
	wait, duration                           time.Duration
	servers                                  string
	noLock                                   bool
	child                                    bool
}

const mostBuyers = 100_000

func main() {
	var c config
	flag.IntVar(&c.buyers, "buyers", 50, "buyers in the rush, each placing one order")
	flag.IntVar(&c.stock, "stock", 20, "stock of each product in the rush")
	flag.IntVar(&c.rate, "rate", 400, "orders a second in the sustained sale")
	flag.DurationVar(&c.duration, "duration", 10*time.Second, "length of the sustained sale; 0 leaves it out")
	flag.IntVar(&c.processes, "processes", 5, "processes that share the buyers")
	flag.IntVar(&c.products, "products", 1, "products on sale; above 1, most orders have several items")
	flag.DurationVar(&c.wait, "wait", 5*time.Second, "longest wait for an order's locks")
	flag.StringVar(&c.servers, "servers", "", "connect `string` of an existing ZooKeeper ensemble (default: start three servers in simulated zones)")
	flag.BoolVar(&c.noLock, "no-lock", false, "show an oversell in the rush: turns off "+defences)
	flag.BoolVar(&c.child, "child", false, "internal: run as a buying process")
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
	case c.buyers < 1 || c.buyers > mostBuyers:
		return fmt.Errorf("-buyers must be from 1 to %d", mostBuyers)
	case c.rate < 1:
		return errors.New("-rate must be at least 1")
	case c.duration < 0:
		return errors.New("-duration must not be negative")
	case float64(c.rate)*c.duration.Seconds() > mostBuyers:
		return fmt.Errorf("-rate times -duration must be at most %d orders", mostBuyers)
	case c.processes < 1 || c.processes > 50:
		return errors.New("-processes must be from 1 to 50")
	case c.products < 1 || c.products > 100:
		return errors.New("-products must be from 1 to 100")
	case c.stock < 0:
		return errors.New("-stock must not be negative")
	case c.wait < 0:
		return errors.New("-wait must not be negative")
	}
	return nil
}

func (c *config) run(ctx context.Context) error {
	switch {
	case c.child:
		return runBuyers(ctx)
	case c.noLock:
		fmt.Println("turned off:", defences)
		return c.rush(ctx, []string{""})
	case c.servers != "":
		return c.sell(ctx, []string{c.servers})
	}

	const zones, roundTrip = 3, 2 * time.Millisecond
	fmt.Printf("starting ZooKeeper: %d servers in simulated zones, %v apart...\n", zones, roundTrip)
	ensemble, err := zklocktest.Launch(ctx, zklocktest.WithServers(zones), zklocktest.WithZoneDelay(roundTrip))
	if err != nil {
		return err
	}
	defer ensemble.Close()
	var servers []string
	for zone := range zones {
		link, err := ensemble.NewLinkInZone(zone)
		if err != nil {
			return err
		}
		servers = append(servers, link.Servers())
	}
	return c.sell(ctx, servers)
}

// sell runs both sales. The processes are spread over zones, each of which has its own connect string.
func (c *config) sell(ctx context.Context, zones []string) error {
	if err := c.rush(ctx, zones); err != nil || c.duration == 0 {
		return err
	}
	return c.sustain(ctx, zones)
}
