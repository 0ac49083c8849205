package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// errRehearsed is the refusal with which a rehearsal stops short of the origin.
var errRehearsed = errors.New("seawall: the load has yet to take its lease")

// refusals holds, for each rank, until when the guards have said that they will refuse it.
type refusals [modules.RankBackground + 1]atomic.Int64

func (r *refusals) of(rank modules.Rank) *atomic.Int64 { return &r[min(rank, modules.RankBackground)] }

// noteRefusal takes the endpoint's own guards at their word. A refusal that a
// loader passes up says nothing about them.
func (f *flight) noteRefusal(rank modules.Rank, res *modules.Result) {
	if r, ok := errors.AsType[*modules.Refusal](res.Err); ok && r.Scope == f.scope && r.RetryAfter > 0 {
		f.refusals.of(rank).Store(int64(f.g.e.now() + min(r.RetryAfter, time.Hour)))
	}
}

// rehearse asks the guards before the lease is taken, if they are expected to
// refuse and the callers have a copy to go on. It reports whether they did.
//
// Behind an open breaker every stale read would otherwise take a lease and give
// it back, with the other instances queueing for their turn to do the same, and
// so a failing origin would overload the store. The guards still see and count
// each load. If they admit this one after all, its token is lost.
func (f *flight) rehearse(ctx context.Context, call modules.Call) (res modules.Result, refused bool) {
	call.Rank = f.bestRank()
	until := f.refusals.of(call.Rank)
	if f.g.e.now() >= time.Duration(until.Load()) || call.Rank == modules.RankNeedy || f.found == nil ||
		!f.usesStore() || call.StoreDown || f.seat != nil || f.primer != nil {
		return res, false
	}
	f.rehearsing = true
	res = f.load(ctx, call)
	f.rehearsing = false
	if res.Outcome != modules.OutcomeRefused || errors.Is(res.Err, errRehearsed) {
		until.Store(0)
		return res, false
	}
	f.noteRefusal(call.Rank, &res)
	return res, !f.outranked(call.Rank)
}
