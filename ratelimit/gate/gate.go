// Package gate shares something scarce among calls by their rank.
//
// A caller with nothing else to go on may wait, first come first served. The
// others never queue, never pass a waiter, and leave a reserve behind.
//
// Its exported names are for Seawall's own packages, and may change.
package gate

import (
	"context"
	"errors"
	"time"

	"github.com/seawall/seawall/modules"
)

// MaxWaiting is the most callers that wait at one gate.
const MaxWaiting = 10_000

// DefaultWait is how long the built-in guards let a caller wait.
const DefaultWait = 250 * time.Millisecond

// reserve is how many of size tokens or slots a rank leaves for better ranks.
// It is never all of them, so every rank can use a gate of one.
func reserve(rank modules.Rank, size int) int {
	switch rank {
	case modules.RankNeedy:
		return 0
	case modules.RankStale:
		return min((size+3)/4, size-1)
	default:
		return min((size+1)/2, size-1)
	}
}

// Deny is the result of a call that a gate did not let through: a refusal,
// unless the caller left. A policy's own deadline is not the caller leaving.
func Deny(ctx context.Context, call *modules.Call, module string, reason error, retryAfter time.Duration) modules.Result {
	if err := ctx.Err(); err != nil && !errors.Is(context.Cause(ctx), modules.ErrTimeout) {
		return modules.GaveUp(err)
	}
	return modules.Refuse(&modules.Refusal{
		Module: module, Scope: call.Binding.Scope(), Reason: reason, RetryAfter: retryAfter,
	})
}

// Tally counts the calls that came to a gate.
type Tally struct {
	// Asked is all of them. Queued had to wait, and Denied did not get through.
	Asked, Queued, Denied uint64
	// DeniedNeedy is the part of Denied that had nothing else to go on.
	DeniedNeedy uint64
	// Waiting is how many wait now.
	Waiting int
}

func (t *Tally) deny(rank modules.Rank) {
	t.Denied++
	if rank == modules.RankNeedy {
		t.DeniedNeedy++
	}
}

// Metrics returns the tally as a module reports it.
func (t Tally) Metrics() []modules.Metric {
	return []modules.Metric{
		{Name: "waiting", Help: "Calls that are waiting for their turn.", Value: float64(t.Waiting)},
		{Name: "queued_total", Help: "Calls that had to wait.", Value: float64(t.Queued), Counter: true},
		{Name: "denied_total", Help: "Calls that were refused or gave up waiting.", Value: float64(t.Denied), Counter: true},
	}
}
