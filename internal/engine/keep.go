package engine

import (
	"context"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

// hearingLag is how long a subscription can be dead before the store knows. A
// nested copy from memory may be that much out of date, so the store checks what
// it depends on that far back from the lease. Going back to the copy's birth would
// let skew between two shards' clocks keep a page out of the cache for good.
const hearingLag = 3 * time.Second

// draft is a loaded result on its way into the tiers.
type draft struct {
	*entry
	// keeps says to cache it. Otherwise, replaces says that it still ends the
	// older copies.
	keeps, replaces bool
	// record is nil if the store cannot have it.
	record *modules.Record
	since  map[modules.Subject]modules.Stamp
}

// draft makes the entry for a value or a "not found", and completes res. The
// value is encoded here, before any caller can change it.
func (r *request) draft(res *modules.Result, began reading, lease modules.Lease) draft {
	e := r.g.e
	now := e.now()
	en := &entry{id: r.id, value: res.Value, born: began.sent, fresh: max(res.Fresh, 0), keep: max(res.Keep, 0)}
	if res.Outcome == modules.OutcomeNotFound {
		en.value = notFound{res.Err}
	}
	fresh, end := en.life(&r.plan)
	en.fresh, en.keep = fresh, end-fresh
	en.setLoadTime(now - began.sent)
	en.checked.Store(began.seq)
	en.schedule(&r.plan)

	subjects := slices.Clip(r.ref.Known)
	var late map[modules.Subject]modules.Stamp
	if a, ok := res.Carry.(*attempt); ok {
		late = a.subjects
	}
	for s := range late {
		if !slices.Contains(r.ref.Known, s) {
			subjects = append(subjects, s)
		}
	}
	slices.Sort(subjects[len(r.ref.Known):]) // so that equal sets share a list
	en.subjects = r.table.pack(subjects)
	res.Born, res.Fresh, res.Keep, res.Carry = e.epoch.Add(en.born), en.fresh, en.keep, en

	d := draft{entry: en, replaces: r.cached && !res.NoStore}
	if d.keeps = d.replaces && now-en.born < end; !d.keeps {
		return d
	}
	if lease != nil {
		en.stamp = lease.Stamp()
		d.record, d.since = r.record(en, subjects), recentStamps(late, en.stamp)
		r.primer.backdate(&d, r.ref.Key, now)
	}
	switch {
	case d.record != nil:
		en.weigh(len(d.record.Value), &r.plan)
	case r.typ.Size != nil && !en.isNotFound():
		en.weigh(r.typ.Size(en.value), &r.plan)
	default:
		en.weigh(0, &r.plan)
	}
	return d
}

func (r *request) record(en *entry, subjects []modules.Subject) *modules.Record {
	record := &modules.Record{
		NotFound: en.isNotFound(), Fresh: en.fresh, Keep: en.keep, LoadTime: en.loadTime(), Subjects: subjects,
	}
	if record.NotFound {
		// The bound on "not found" in memory also bounds what this instance stores.
		if r.table.negatives.EstimatedSize() >= r.plan.MaxNegative {
			return nil
		}
		return record
	}
	var err error
	if record.Value, err = r.encode(en.value); err != nil {
		r.site.codecFault("a value cannot be encoded, and stays out of the store", err)
		return nil
	}
	return record
}

func (r *request) encode(value any) (data []byte, err error) {
	defer catch(&err)
	return r.typ.Encode(value)
}

func recentStamps(stamps map[modules.Subject]modules.Stamp, lease modules.Stamp) map[modules.Subject]modules.Stamp {
	var since map[modules.Subject]modules.Stamp
	for s, stamp := range stamps {
		if stamp != 0 {
			if since == nil {
				since = make(map[modules.Subject]modules.Stamp, len(stamps))
			}
			since[s] = max(stamp, lease-micros(hearingLag))
		}
	}
	return since
}

func (r *request) keepInMemory(d draft) {
	switch {
	case d.keeps && (r.quick || d.isNotFound()):
		r.table.put(d.entry, r.g.e.now())
	case d.replaces:
		r.table.drop(r.id, d.born)
	}
}

// keepInStore ends the lease.
func (r *request) keepInStore(ctx context.Context, lease modules.Lease, d draft) error {
	switch {
	case d.record != nil && r.stands(d.entry):
		return lease.Put(ctx, *d.record, d.since)
	case d.replaces && r.seen != 0:
		return lease.Delete(ctx)
	}
	lease.Release(ctx)
	return nil
}

// stands is a second fence beside the store's, for an invalidation that this
// instance has heard of but whose marker the store has lost.
func (r *request) stands(en *entry) bool {
	s, _ := r.g.e.journal.check(r.table, r.id, en.subjects, en.checked.Load(), false)
	return s != void
}
