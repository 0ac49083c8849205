package engine

import (
	"context"

	"github.com/seawall/seawall/modules"
)

// write saves a value, and then caches it or invalidates its key.
//
// Of two writes that overlap, nobody can tell which the origin applied last. The
// later to claim the key ends the other's lease, and whoever finishes without a
// lease invalidates, which ends both the other's lease and what it cached.
func (r *request) write(ctx context.Context, call modules.Call) modules.Result {
	e := r.g.e
	detached := context.WithoutCancel(ctx)

	// Without a store the journal orders the writes. With one, only a lease can.
	through := r.plan.WriteThrough && r.cached && r.g.store("") == nil
	var lease modules.Lease
	if r.plan.WriteThrough && r.usesStore() {
		if l, err := r.store.Acquire(ctx, r.ref, modules.Claim{Mode: modules.ClaimWriter, TTL: r.plan.Lease}); err == nil {
			lease, through = l, true
		}
	}
	defer func() {
		if lease != nil {
			lease.Release(detached)
		}
	}()

	began := e.beginReading()
	res := r.load(ctx, call)
	if _, ran := res.Carry.(*attempt); !ran && res.Outcome == modules.OutcomeRefused {
		return res
	}

	key := []modules.Subject{r.table.keySubject(r.id)}
	seq, alone := e.journal.supersede(key[0], began.seq)
	if through && alone && res.Outcome == modules.OutcomeValue {
		written := res
		written.Value = call.Value
		d := r.draft(&written, began, lease)
		// What the entry depends on must have stood all through the save, but its
		// key only since this write superseded it.
		through = d.keeps && e.journal.stood(r.table, d.subjects, began.seq)
		d.checked.Store(seq)
		if through && lease != nil {
			if through = d.record != nil; through {
				through, lease = lease.Put(detached, *d.record, d.since) == nil, nil
			}
		}
		if through {
			r.keepInMemory(d)
			e.journal.settle(key)
			return res
		}
	}
	_ = e.deliver(detached, key) // the save's result matters more than a pending delivery
	return res
}
