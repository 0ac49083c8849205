package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// attempt is one run of a loader: its context, and the [modules.Attempt] there.
type attempt struct {
	deadline
	rt    *route
	outer *attempt
	// into is the attempt whose result this one's notes are about: itself or, for
	// a Do inside a loader, that loader's.
	into      *attempt
	partition string
	// table and id are the key being loaded, if it is in a flight.
	table *table
	id    string
	began time.Duration

	// Nested calls inherit these.
	rank                   modules.Rank
	retrying, requireFresh bool
	// reads says that the result could be cached, or become part of one that is.
	reads bool
	ended atomic.Bool

	// The rest is guarded by mu until the attempt has ended, and fixed after.
	mu               sync.Mutex
	noStore, noShare bool
	fresh, keep      time.Duration
	// cause is why a part of the result is degraded.
	cause error
	// subjects are the tags and nested entries, with the stamps of the latter.
	subjects map[modules.Subject]modules.Stamp
	used     []any
}

func runningAttempt(ctx context.Context) *attempt {
	if a, ok := ctx.Value(modules.AttemptKey{}).(*attempt); ok && !a.ended.Load() {
		return a
	}
	return nil
}

func (a *attempt) Value(key any) any {
	if key == (modules.AttemptKey{}) {
		return a
	}
	return a.deadline.Value(key)
}

func (a *attempt) Scope() modules.Scope { return a.rt.section.Scope }

func (a *attempt) Age() time.Duration { return a.rt.g.e.now() - a.began }

func (a *attempt) Outer() modules.Attempt {
	if a.outer == nil || a.outer.ended.Load() {
		return nil
	}
	return a.outer
}

// note runs edit unless the loader has returned.
func (a *attempt) note(edit func(*attempt)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.ended.Load() {
		edit(a)
	}
}

func (a *attempt) FreshFor(d time.Duration) {
	a.into.note(func(a *attempt) { a.fresh = min(a.fresh, d) })
}

func (a *attempt) KeepFor(d time.Duration) { a.into.note(func(a *attempt) { a.keep = min(a.keep, d) }) }
func (a *attempt) NoStore()                { a.into.note(func(a *attempt) { a.noStore = true }) }
func (a *attempt) NoShare()                { a.into.note(func(a *attempt) { a.noStore, a.noShare = true, true }) }

func (a *attempt) Tag(tags ...string) {
	a.into.note(func(a *attempt) {
		for _, tag := range tags {
			if len(tag) > maxName {
				a.noStore = true // it could never be invalidated
			} else {
				a.dependOn(tagSubject(a.partition, tag), 0)
			}
		}
	})
}

func (a *attempt) Once(key any) (first bool) {
	a.note(func(a *attempt) {
		if first = !slices.Contains(a.used, key); first {
			a.used = append(a.used, key)
		}
	})
	return first
}

func (a *attempt) dependOn(s modules.Subject, stamp modules.Stamp) {
	switch was := a.subjects[s]; {
	case a.subjects == nil:
		a.subjects = map[modules.Subject]modules.Stamp{s: stamp}
	case was == 0 || stamp != 0 && stamp < was:
		a.subjects[s] = stamp
	}
	// Those past the limit still count for the callers who share this load.
	a.noStore = a.noStore || len(a.subjects) > maxSubjects
}

// builtFrom makes the result depend on an entry that its loader has read.
func (a *attempt) builtFrom(v *view, en *entry) {
	if a.keepTenantsApart(v); !a.into.reads {
		return
	}
	a.into.note(func(a *attempt) {
		a.dependOn(v.table.subject, en.stamp)
		a.dependOn(v.table.keySubject(en.id), en.stamp)
		for s := range en.subjects.all() {
			a.dependOn(s, en.stamp)
		}
		// A "not found" that is never cached has no lifetime to pass on.
		if fresh, _ := en.life(&v.plan); v.cached && (!en.isNotFound() || v.plan.NotFound > 0) {
			a.fresh = min(a.fresh, en.born+fresh-a.began)
		}
	})
}

// keepTenantsApart stops one tenant's data from being cached for all, at any
// depth of nesting.
func (a *attempt) keepTenantsApart(v *view) {
	for ; v.section.Partitioned && a != nil && a.into.partition == ""; a = a.into.outer {
		a.NoShare()
	}
}

// inherit takes in the result of a nested call.
func (a *attempt) inherit(v *view, call *modules.Call, res *modules.Result) {
	if a.keepTenantsApart(v); !a.into.reads || call.Op != modules.OpGet {
		return
	}
	if en, ok := res.Carry.(*entry); ok {
		a.builtFrom(v, en)
	}
	a.into.note(func(a *attempt) {
		if inner, ok := res.Carry.(*attempt); ok {
			a.passThrough(v, call, inner)
		}
		switch {
		case res.Cause != nil:
			a.noStore, a.cause = true, res.Cause
		case res.Outcome.Degrades() || res.Outcome == modules.OutcomeCanceled:
			a.noStore, a.cause = true, res.Err
		case res.Stale, res.NoStore && v.cached:
			a.noStore = true
		}
	})
}

// passThrough takes in what an uncached read was built from, so that switching
// an inner endpoint's cache off does not cut the outer entry loose.
func (a *attempt) passThrough(v *view, call *modules.Call, inner *attempt) {
	for s, stamp := range inner.subjects {
		a.dependOn(s, stamp)
	}
	if inner.fresh != modules.Forever && inner.subjects != nil {
		a.fresh = min(a.fresh, inner.began+inner.fresh-a.began)
	}
	if v.table == nil || v.scope.IsOrigin() {
		return
	}
	r := v.request(call)
	if r.name(call) != nil {
		a.noStore = true
		return
	}
	a.dependOn(r.ref.Key, 0)
	for _, s := range r.ref.Known {
		a.dependOn(s, 0)
	}
}

// result is what the ended attempt yields for a value or an error.
func (a *attempt) result(value any, err error, outcome modules.Outcome) modules.Result {
	res := modules.Result{
		Err: err, Outcome: outcome, NoStore: a.noStore, NoShare: a.noShare,
		Fresh: max(a.fresh, 0), Keep: max(a.keep, 0), Carry: a,
	}
	switch outcome {
	case modules.OutcomeValue:
		res.Value, res.Stale, res.Cause = value, a.cause != nil, a.cause
		fallthrough
	case modules.OutcomeNotFound:
		res.Source, res.Born = modules.SourceOrigin, a.rt.g.e.epoch.Add(a.began)
	default:
		// That a part failed is no reason to forget that the whole did.
		res.NoStore = a.noShare || a.noStore && a.cause == nil
	}
	return res
}

// tooStrict reports whether a load failed for want of a fresh part, which only
// its first caller may have required.
func tooStrict(res *modules.Result) bool {
	a, ok := res.Carry.(*attempt)
	return ok && res.Outcome.Degrades() && a.requireFresh && a.cause != nil
}
