package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// maxFlights bounds the loads in progress on one endpoint.
const maxFlights = 50_000

var (
	errCacheOnly      = errors.New("only the cache may be asked")
	errTooManyFlights = fmt.Errorf("%d loads are in progress already", maxFlights)
)

// flight is one load and the callers who wait for it. It belongs to the engine:
// it has its own goroutine and deadline, and goes on when they leave.
type flight struct {
	request
	// solo flights are not shared, here or with the fleet.
	solo bool
	// began is the journal's number when the flight was made.
	began uint64
	lease atomic.Pointer[modules.Lease]

	// elsewhere is closed if another instance turns out to be loading the key.
	elsewhere chan struct{}
	done      chan struct{}
	// res is set before done is closed. loaded is the journal's number from
	// before the load or read that res came from.
	res    modules.Result
	loaded uint64

	// These are guarded by table.mu.
	rank      modules.Rank
	landed    bool
	abandoned bool
}

// share is the handler at OrderFlight.
func (rt *route) share(ctx context.Context, call modules.Call) modules.Result {
	r, ok := call.Carry.(*request)
	switch {
	case ok && call.Op == modules.OpSet:
		return r.write(ctx, call)
	case !ok || !rt.shared:
		return rt.load(ctx, call)
	case r.use == modules.UseFresh && !call.Reload:
		return r.answer()
	case ctx.Err() != nil:
		return modules.GaveUp(ctx.Err())
	case r.recursive(&call):
		return modules.Fail(modules.OutcomePermanent,
			fmt.Errorf("seawall: %s: a loader asked for the key that it is loading", r.scope))
	}
	now := rt.g.e.now()
	if r.use == modules.UseFresh {
		r.postponeRefresh(now)
	}
	if call.CacheOnly {
		return rt.refuseCacheOnly()
	}
	if err := r.table.failure(r.id, now); err != nil {
		return modules.Fail(modules.OutcomeFailed, err)
	}

	solo := rt.plan.Coalesce == modules.CoalesceNone
	for {
		f, leading := r.board(ctx, &call, solo)
		if f == nil {
			return rt.refuse("coalesce", errTooManyFlights)
		}
		res, landed := f.await(ctx, call.Patience, leading)
		switch {
		case leading || !landed:
			return res
		case res.NoShare, res.Stale && call.RequireFresh, tooStrict(&res) && !call.RequireFresh,
			// A nested call has its outer attempt's slot to offer.
			res.Outcome == modules.OutcomeRefused && call.Outer != nil:
			solo = true
		case !r.missedInvalidation(f):
			return res
		}
	}
}

func (rt *route) refuse(by string, reason error) modules.Result {
	return modules.Refuse(&modules.Refusal{Module: by, Scope: rt.section.Scope, Reason: reason})
}

// refuseCacheOnly counts as demand, which the origin gets when the mode ends.
func (rt *route) refuseCacheOnly() modules.Result {
	res := rt.refuse("cache_only", errCacheOnly)
	rt.site.tally.refuse(res.Err, rt.section.Scope)
	return res
}

func (r *request) recursive(call *modules.Call) bool {
	for a, _ := call.Outer.(*attempt); a != nil; a = a.outer {
		if a.table == r.table && a.id == r.id && !a.ended.Load() {
			return true
		}
	}
	return false
}

// postponeRefresh keeps the hits that follow out of the chain for a while, so
// that a refresh which is refused is not tried again by every one of them.
func (r *request) postponeRefresh(now time.Duration) {
	en := r.found
	age := now - en.born
	en.quiet.Store(int64(min(age+max((en.fresh-age)/4, 10*time.Millisecond), en.fresh)))
}

// board joins the key's flight or starts one. It returns nil if there are too
// many.
func (r *request) board(ctx context.Context, call *modules.Call, solo bool) (f *flight, leading bool) {
	t := r.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if f = t.flights[r.id]; f != nil && !solo && r.mayJoin(f) {
		f.rank = min(f.rank, call.Rank)
		r.seat.leave()
		return f, false
	}
	if t.flying >= maxFlights {
		return nil, false
	}
	f = &flight{
		request: *r, solo: solo, began: t.e.journal.seq.Load(), rank: call.Rank,
		elsewhere: make(chan struct{}), done: make(chan struct{}),
	}
	r.seat = nil
	t.flying++
	if !solo {
		t.flights[r.id] = f
	}
	r.g.enter() // cannot fail, since the caller is inside
	go f.fly(context.WithoutCancel(ctx), *call)
	return f, true
}

// mayJoin says that nothing which the flight is known to depend on has been
// invalidated since it began. Tags that its loader adds are checked afterwards.
func (r *request) mayJoin(f *flight) bool {
	if r.seq <= f.began || r.plan.Hold > 0 {
		return true
	}
	s, _ := r.g.e.journal.check(r.table, r.id, r.table.pack(r.ref.Known), f.began, false)
	return s != void
}

// missedInvalidation reports whether the flight's result was invalidated before
// this call began. A flight that starts after that cannot be, so callers go
// round at most once for it.
func (r *request) missedInvalidation(f *flight) bool {
	en, ok := f.res.Carry.(*entry)
	if !ok || r.seq <= f.loaded {
		return false
	}
	e := r.g.e
	s, _ := e.journal.check(r.table, r.id, en.subjects, f.loaded, false)
	return s == void && e.now()-en.born >= r.plan.Hold
}

// await waits for the flight, as long as the caller's context and patience last.
func (f *flight) await(ctx context.Context, patience *modules.Patience, leading bool) (res modules.Result, landed bool) {
	limit, elsewhere := modules.Forever, f.elsewhere
	if patience == nil {
		elsewhere = nil
	} else if limit = patience.Following; leading {
		limit = patience.Leading
	}
	for began := time.Now(); ; {
		var expired <-chan time.Time
		if limit <= 0 {
			return f.abandon(leading, f.refuse("stale", modules.ErrLoading))
		} else if limit != modules.Forever {
			expired = time.After(limit)
		}
		select {
		case <-f.done:
			return f.res, true
		case <-ctx.Done():
			return f.abandon(leading, modules.GaveUp(ctx.Err()))
		case <-expired:
			limit = 0
		case <-elsewhere:
			if elsewhere = nil; patience.Following != modules.Forever {
				limit = min(limit, patience.Following) - time.Since(began)
			}
		}
	}
}

// abandon lets a waiter leave with res. A result that only the leader may have
// then has nobody to close it.
func (f *flight) abandon(leading bool, res modules.Result) (modules.Result, bool) {
	if leading {
		f.table.mu.Lock()
		f.abandoned = true
		landed := f.landed
		f.table.mu.Unlock()
		if landed {
			discard(f.res)
		}
	}
	return res, false
}

func discard(res modules.Result) {
	if c, ok := res.Value.(io.Closer); ok && res.NoShare {
		_ = c.Close() // nobody is left to tell
	}
}

// land gives the waiters their result, unless they have one.
func (f *flight) land(res modules.Result, loaded uint64) {
	f.table.mu.Lock()
	late := f.landed
	if !late {
		f.landed, f.res, f.loaded = true, res, loaded
		f.closeDoorsLocked()
		close(f.done)
	}
	unwanted := late || f.abandoned
	f.table.mu.Unlock()
	if unwanted {
		discard(res)
	}
}

func (f *flight) closeDoorsLocked() {
	if f.table.flights[f.id] == f {
		delete(f.table.flights, f.id)
	}
}

func (f *flight) bestRank() modules.Rank {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	return f.rank
}

// outranked is asked when a load of that rank was refused. It reports whether a
// needier caller has joined meanwhile, and if not, lets none join any more.
func (f *flight) outranked(rank modules.Rank) bool {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	if f.rank < rank {
		return true
	}
	f.closeDoorsLocked()
	return false
}
