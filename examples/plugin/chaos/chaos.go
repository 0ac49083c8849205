// Package chaos is a Seawall module from outside the library. It fails some calls
// of an origin on purpose, so that a team can rehearse an outage.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/seawall/seawall/modules"
)

func init() {
	modules.Register("chaos", modules.Anywhere, func() modules.Module { return &Chaos{Every: 10} })
}

// ErrInjected is the error of a call that the module failed.
var ErrInjected = errors.New("chaos: failed on purpose")

// Chaos is the chaos block.
type Chaos struct {
	// Every is how many calls there are to one that fails.
	Every int `hcl:"every"`

	counts *counts
}

type counts struct{ calls, failed atomic.Int64 }

// Validate implements [modules.Validator].
func (c *Chaos) Validate() error {
	if c.Every == 0 {
		return modules.Invalid("every", "must be at least 1; for no failures, set enabled = false")
	}
	return nil
}

// Provision implements [modules.Module].
func (c *Chaos) Provision(h modules.Host) error {
	// Each reload makes a new Chaos. The counts carry over.
	c.counts = modules.StateOf(h, func() *counts { return new(counts) })

	// Behind every guard, so that they take the failure for the origin's.
	h.Use(modules.OrderTimeout+1, func(next modules.Handler) modules.Handler {
		return func(ctx context.Context, call modules.Call) modules.Result {
			if c.counts.calls.Add(1)%int64(c.Every) != 0 {
				return next(ctx, call)
			}
			c.counts.failed.Add(1)
			return modules.Fail(modules.OutcomeFailed, ErrInjected)
		}
	})
	return nil
}

// Report puts the count in the statistics, the dashboard and the metrics.
func (c *Chaos) Report() modules.Report {
	return modules.Report{Metrics: []modules.Metric{{
		Name: "failed", Help: "Calls failed on purpose.", Value: float64(c.counts.failed.Load()), Counter: true,
	}}}
}

// Explain speaks for the block in `seawall explain` and the dashboard.
func (c *Chaos) Explain() modules.Explanation {
	return modules.Explanation{Does: fmt.Sprintf("One call in %d fails on purpose.", c.Every)}
}
