package main

import (
	"fmt"
	"maps"
	"slices"
)

func count(results []result) map[outcome]int {
	outcomes := map[outcome]int{}
	for _, r := range results {
		outcomes[r.Outcome]++
	}
	return outcomes
}

// audit compares what the buyers were told with what is left in the database. Each product began
// with the given stock. No more than that may be sold, and no less while someone wanted it, unless
// that buyer gave up and mayGiveUp allows for more orders than can be served.
func audit(stock int, results []result, left map[string]int, mayGiveUp bool) error {
	outcomes, sold, total, unserved := count(results), map[string]int{}, 0, 0
	for _, r := range results {
		inStock := true
		for sku, quantity := range r.Order.Items {
			inStock = inStock && left[sku] >= quantity
			if r.Outcome == bought {
				sold[sku] += quantity
				total += quantity
			}
		}
		if excused := mayGiveUp && r.Outcome == gaveUp; r.Outcome != bought && inStock && !excused {
			unserved++
		}
	}

	fmt.Printf("\n%d %s, %d %s, %d %s, %d %s\n",
		outcomes[bought], bought, outcomes[soldOut], soldOut, outcomes[gaveUp], gaveUp, outcomes[failed], failed)
	skus := slices.Sorted(maps.Keys(left))
	for _, sku := range skus {
		fmt.Printf("%s: %d sold, %d left in the database\n", sku, sold[sku], left[sku])
	}
	for _, sku := range skus {
		if sold[sku] > stock {
			return fmt.Errorf("oversold: %d of %s sold from a stock of %d", sold[sku], sku, stock)
		}
		if sold[sku]+left[sku] != stock {
			return fmt.Errorf("miscounted: %d of %s sold and %d left from a stock of %d", sold[sku], sku, left[sku], stock)
		}
	}
	if unserved > 0 {
		return fmt.Errorf("undersold: %d buyers went without items that are still in stock", unserved)
	}
	fmt.Printf("ok: exactly %d sold from a stock of %d\n", total, stock*len(skus))
	return nil
}
