package main

import (
	"fmt"
	"maps"
	"slices"
)

// audit compares what the buyers were told with what is left in the database. Each product began
// with the given stock. No more than that may be sold, and no less while someone wanted it.
func audit(stock int, results []result, left map[string]int) error {
	outcomes, sold, total, unserved := map[outcome]int{}, map[string]int{}, 0, 0
	for _, r := range results {
		outcomes[r.Outcome]++
		inStock := true
		for sku, quantity := range r.Order.Items {
			inStock = inStock && left[sku] >= quantity
			if r.Outcome == bought {
				sold[sku] += quantity
				total += quantity
			}
		}
		if r.Outcome != bought && inStock {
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
