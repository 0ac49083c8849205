package seawall

import (
	"time"

	"github.com/seawall/seawall/modules"
)

// Test for these with [errors.Is].
var (
	// ErrNotFound is how a loader says that the origin has no such thing. That is
	// data: it replaces a copy, and can be cached.
	ErrNotFound = modules.ErrNotFound
	// ErrRefused matches every [Refusal].
	ErrRefused = modules.ErrRefused
	// ErrLoading is the [Info.Cause] of a stale answer whose reload goes on.
	ErrLoading = modules.ErrLoading
	// ErrTimeout says that the policy's deadline ended a load, and is the
	// [context.Cause] of the loader's context. It matches [context.DeadlineExceeded].
	ErrTimeout = modules.ErrTimeout
	// ErrPending says that an invalidation holds in this process, and will reach
	// the others when the store is back, if this process is still running.
	ErrPending = modules.ErrPending
	// ErrNoPartition says that a partitioned endpoint got a context without one.
	ErrNoPartition = modules.ErrNoPartition
	// ErrClosed says that the client is closed.
	ErrClosed = modules.ErrClosed
)

// Refusal is the error of a call that the policy did not let through to the
// origin. It names the module and the endpoint.
type Refusal = modules.Refusal

// Permanent marks a loader's error as the caller's mistake, such as a 400. It is
// not retried, not degraded, and not held against the origin.
func Permanent(err error) error { return modules.Permanent(err) }

// RetryAfter marks a loader's error as a failure after which the origin wants to
// be left alone for d.
func RetryAfter(err error, d time.Duration) error { return modules.RetryAfter(err, d) }

// Outcome is what an error means. See [WithClassifier].
type Outcome = modules.Outcome

// The outcomes that a classifier chooses from.
const (
	OutcomeNotFound  = modules.OutcomeNotFound
	OutcomePermanent = modules.OutcomePermanent
	OutcomeFailed    = modules.OutcomeFailed
)
