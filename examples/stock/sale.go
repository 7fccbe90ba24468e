package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zklock/zklock/examples/stock/shop"
)

// rush lets all the buyers in at once, and prints what happens to each.
func (c *config) rush(ctx context.Context, zones []string) error {
	fmt.Printf("\nA rush. buyers: %d, processes: %d, products: %d, stock of each: %d\n", c.buyers, c.processes, c.products, c.stock)
	results, left, err := c.runSale(ctx, zones, c.stock, c.visits(c.buyers, 0), func(results <-chan result) (all []result) {
		for r := range results {
			all = append(all, r)
			skus := strings.Join(slices.Sorted(maps.Keys(r.Order.Items)), " + ")
			fmt.Println(strings.TrimSpace(fmt.Sprintf("%-9s pid %-7d %s: %s %s", r.Order.Key, r.Process, skus, r.Outcome, r.Error)))
		}
		return all
	})
	if err != nil {
		return err
	}
	return audit(c.stock, results, left, false)
}

// sustain has buyers arrive at random times, with stock for nine in ten of them.
func (c *config) sustain(ctx context.Context, zones []string) error {
	visits := c.visits(int(math.Ceil(float64(c.rate)*c.duration.Seconds())), c.duration)
	wanted := 0
	for _, v := range visits {
		wanted += len(v.Order.Items)
	}
	stock := wanted * 9 / 10 / c.products
	fmt.Printf("\nA sustained sale. orders: %d a second for %v, processes: %d, products: %d, stock of each: %d\n",
		c.rate, c.duration, c.processes, c.products, stock)
	results, left, err := c.runSale(ctx, zones, stock, visits, showProgress)
	if err != nil {
		return err
	}
	return audit(stock, results, left, true)
}

func (c *config) sku(i int) string { return fmt.Sprintf("sku-%d", i%c.products+1) }

// visits returns an order for each buyer, at a random time within spread. The orders go through every run of
// neighbouring products, so that they overlap in many ways.
func (c *config) visits(buyers int, spread time.Duration) []visit {
	visits := make([]visit, buyers)
	for buyer := range visits {
		items := map[string]int{}
		for i := range buyer/c.products%c.products + 1 {
			items[c.sku(buyer+i)] = 1
		}
		visits[buyer] = visit{After: rand.N(spread + 1), Order: shop.Order{Key: fmt.Sprintf("buyer-%d", buyer+1), Items: items}}
	}
	return visits
}

// runSale stocks a new database and lets the buyers in. It returns what show collected, and the stock that is left.
func (c *config) runSale(ctx context.Context, zones []string, stock int, visits []visit, show func(<-chan result) []result) ([]result, map[string]int, error) {
	dir, err := os.MkdirTemp("", "zklock-stock-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "stock.db")
	store, err := shop.Open(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	defer store.DB.Close()
	for i := range c.products {
		if err := store.Add(ctx, c.sku(i), stock); err != nil {
			return nil, nil, err
		}
	}

	jobs := make([]job, c.processes)
	for i := range jobs {
		jobs[i] = job{Servers: zones[i%len(zones)], Database: path, MaxWait: c.wait}
	}
	for i, v := range visits {
		jobs[i%len(jobs)].Visits = append(jobs[i%len(jobs)].Visits, v)
	}
	results, err := runProcesses(ctx, jobs, show)
	if err != nil {
		return nil, nil, err
	}

	left := map[string]int{}
	for i := range c.products {
		if left[c.sku(i)], err = store.Left(ctx, c.sku(i)); err != nil {
			return nil, nil, err
		}
	}
	return results, left, nil
}
