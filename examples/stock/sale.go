package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock/examples/internal/demo"
	"github.com/zklock/zklock/examples/internal/sqlite"
	"github.com/zklock/zklock/examples/stock/shop"
)

// runSale stocks a new database, lets the buyers in and audits what they did.
func (c *config) runSale(ctx context.Context, servers string) error {
	return demo.WithTempDir(func(dir string) error {
		path := filepath.Join(dir, "stock.db")
		db, err := sqlite.Open(ctx, path, shop.Schema)
		if err != nil {
			return err
		}
		defer db.Close()
		store := shop.Store{DB: db}
		for i := range c.products {
			if err := store.Add(ctx, c.sku(i), c.stock); err != nil {
				return err
			}
		}

		fmt.Printf("buyers: %d, processes: %d, products: %d, stock of each: %d\n", c.buyers, c.processes, c.products, c.stock)
		results, err := c.runProcesses(ctx, "-servers="+servers, "-child-db="+path)
		if err != nil {
			return err
		}
		left := map[string]int{}
		for i := range c.products {
			if left[c.sku(i)], err = store.Left(ctx, c.sku(i)); err != nil {
				return err
			}
		}
		return audit(c.stock, results, left)
	})
}

// runProcesses runs the buying processes, and prints each result as it arrives.
func (c *config) runProcesses(ctx context.Context, args ...string) ([]result, error) {
	var results []result
	var mu sync.Mutex // guards results
	report := func(r result) {
		mu.Lock()
		defer mu.Unlock()
		results = append(results, r)
		skus := strings.Join(slices.Sorted(maps.Keys(r.Order.Items)), " + ")
		fmt.Println(strings.TrimSpace(fmt.Sprintf("%-9s pid %-7d %s: %s %s", r.Order.Key, r.Process, skus, r.Outcome, r.Error)))
	}

	var starting sync.WaitGroup
	starting.Add(c.processes)
	group, ctx := errgroup.WithContext(ctx)
	for i := range c.processes {
		group.Go(func() error {
			meet := sync.OnceFunc(func() { starting.Done(); starting.Wait() })
			defer meet()
			if err := runProcess(ctx, slices.Concat(args, []string{"-child=" + strconv.Itoa(i+1)}), meet, report); err != nil {
				return fmt.Errorf("buying process %d: %w", i+1, err)
			}
			return nil
		})
	}
	err := group.Wait()
	return results, err
}

// runProcess holds a process back, once it is ready, until meet returns, so that all buyers start together.
func runProcess(ctx context.Context, args []string, meet func(), report func(result)) error {
	cmd, err := demo.Child(ctx, args...)
	if err != nil {
		return err
	}
	start, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, out, 1); err != nil {
		return cmp.Or(cmd.Wait(), err)
	}
	meet()
	err = start.Close()
	for in := json.NewDecoder(out); err == nil && in.More(); {
		var r result
		if err = in.Decode(&r); err == nil {
			report(r)
		}
	}
	return errors.Join(err, cmd.Wait())
}
