package warm

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// keepFresh reloads the most read keys that would not stay fresh until the next
// round.
//
// It needs no leader. To an instance whose copy is due, one that another has
// just stored is not, and the key's lease sees to two that ask at once.
func (w *Warm) keepFresh(ctx context.Context, b modules.Binding, every time.Duration) {
	judge := func(c *modules.Copy) modules.Use {
		// The first test allows for a slow round. The second keeps a fleet from
		// loading once for each instance when no copy lasts that long.
		if age := time.Since(c.Born); c.Fresh-age < every+every/2 && age >= every-every/10 {
			return min(c.Use, modules.UseStale)
		}
		return c.Use
	}
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		// What the guards have no room for gives way to the next round's hottest.
		round, cancel := context.WithTimeout(ctx, every)
		keys := b.Hottest(w.Top)
		var fresh atomic.Int64
		w.each(round, keys, func(key modules.Key) {
			if w.insist(round, 1, func() error { return read(round, b, key, judge) }) == nil {
				fresh.Add(1)
			}
		})
		cancel()
		w.progress.missed.Add(int64(len(keys)) - fresh.Load())
	}
}
