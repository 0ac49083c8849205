package retry

import (
	"math"
	"sync/atomic"
)

const (
	oneRetry = 1_000_000
	// savings is the most retries that calls can earn ahead of need.
	savings = 10
)

// budget keeps retries to a share of calls. It counts debt and not credit, so
// that it starts full, and so that calls to a healthy origin only read it.
type budget struct {
	debt            atomic.Int64
	allowed, denied atomic.Uint64
}

func (b *budget) earn(retries float64) {
	for {
		debt := b.debt.Load()
		if debt == 0 || b.debt.CompareAndSwap(debt, max(debt-int64(math.Round(retries*oneRetry)), 0)) {
			return
		}
	}
}

// spend pays for one retry. A full budget covers all the attempts of one call.
func (b *budget) spend(maxAttempts int) bool {
	limit := int64(max(savings, maxAttempts-1)) * oneRetry
	for {
		debt := b.debt.Load()
		if debt+oneRetry > limit {
			b.denied.Add(1)
			return false
		}
		if b.debt.CompareAndSwap(debt, debt+oneRetry) {
			b.allowed.Add(1)
			return true
		}
	}
}
