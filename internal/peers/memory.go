package main

import (
	"context"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"
)

func newSturdyc(capacity int) *sturdyc.Client[product] {
	return sturdyc.New[product](capacity, 64, time.Hour, 10, sturdyc.WithNoContinuousEvictions(),
		sturdyc.WithEarlyRefreshes(4*time.Minute, 5*time.Minute, 30*time.Minute, time.Second))
}

func newOtter(capacity int) *otter.Cache[string, product] {
	return otter.Must(&otter.Options[string, product]{
		MaximumSize: capacity, ExpiryCalculator: otter.ExpiryWriting[string, product](5 * time.Minute),
	})
}

func memoryHit() {
	w, r := newWorkload(10_000), newRig()
	defer r.close()
	ids := make([]int, len(w.keys))
	for i := range ids {
		ids[i] = i
	}
	byName, byID := filled(r, "product", w.keys, teapot), filled(r, "product", ids, teapot)

	ott, sturdy := newOtter(100_000), newSturdyc(100_000)
	defer ott.StopAllGoroutines()
	load := otter.LoaderFunc[string, product](func(context.Context, string) (product, error) { return teapot, nil })
	fetch := func(context.Context) (product, error) { return teapot, nil }
	for _, key := range w.keys {
		ott.Set(key, teapot)
		sturdy.Set(key, teapot)
	}
	for cpus := 1; cpus <= 2; cpus++ {
		race(fmt.Sprintf("Memory hit, typed struct, %d CPU", cpus), cpus, cpus,
			contestant{"Seawall", func(i int) { must(byName.Get(ctx, w.key(i))) }},
			contestant{"Seawall, integer keys", func(i int) { must(byID.Get(ctx, w.id(i))) }},
			contestant{"otter, get-or-load with expiry", func(i int) { must(ott.Get(ctx, w.key(i), load)) }},
			contestant{"sturdyc, with early refresh", func(i int) { must(sturdy.GetOrFetch(ctx, w.key(i), fetch)) }},
		)
	}
}
