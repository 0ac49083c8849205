package modules

import (
	"context"
	"time"
)

// Attempt is one run of a loader, through which the loader says how its result
// may be cached. It is safe for concurrent use, and ignores what it is told
// after the loader has returned.
type Attempt interface {
	// Scope is the endpoint being loaded.
	Scope() Scope
	// Outer is the running attempt whose loader made this call, or nil.
	Outer() Attempt
	// Age is how long ago the loader was called.
	Age() time.Duration

	// Tag adds tags to the result.
	Tag(tags ...string)
	// FreshFor shortens the result's freshness, counted from the load's start.
	FreshFor(time.Duration)
	// KeepFor shortens how long the result is kept once it is stale.
	KeepFor(time.Duration)
	// NoStore keeps the result out of the cache. An older copy stays.
	NoStore()
	// NoShare also keeps the result from the load's other waiters, who each
	// load for themselves. If its own caller has left and the value is an
	// [io.Closer], the engine closes it.
	NoShare()

	// Once reports true the first time that it is given key. With it a guard
	// lets one nested call use what this attempt has paid for.
	Once(key any) bool
}

// AttemptKey is the context key under which the engine keeps the [Attempt].
type AttemptKey struct{}

// AttemptFrom returns the attempt of a loader's context, or nil outside one.
func AttemptFrom(ctx context.Context) Attempt {
	a, _ := ctx.Value(AttemptKey{}).(Attempt)
	return a
}
