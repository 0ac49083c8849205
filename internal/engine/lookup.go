package engine

import (
	"context"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

// request is the engine's part of a keyed call, which travels in Call.Carry.
type request struct {
	*view
	id string
	// seq is the journal's number when the call began. Whatever was invalidated
	// by then, this call must not get.
	seq uint64
	ref modules.Ref
	err error

	// found is the best copy so far, and use what it is good for.
	found  *entry
	source modules.Source
	use    modules.Use
	stale  bool
	// seen is the stamp of the store's entry, and waited the time spent on it.
	seen   modules.Stamp
	waited time.Duration

	seat   *seat
	primer *primer
	// rehearsing keeps a load from the origin. See [flight.rehearse].
	rehearsing bool
}

func (v *view) request(call *modules.Call) request {
	call.StoreDown = v.storeOff && call.Op == modules.OpGet
	return request{view: v, id: v.table.id(call.Partition, call.Key), seq: v.g.e.journal.seq.Load()}
}

// recall looks in memory, and reports whether to ask the store next.
func (r *request) recall(call *modules.Call) bool {
	if !r.cached || call.Op != modules.OpGet {
		return false
	}
	if call.Rank != modules.RankBackground {
		r.table.heat.Load().read(r.table.slot(r.id))
	}
	if now := r.g.e.now(); r.quick {
		r.consider(r.table.get(r.id, now), modules.SourceMemory, call, now)
	}
	return r.use != modules.UseFresh && r.usesStore() && r.name(call) == nil
}

func (r *request) usesStore() bool { return r.store != nil && !r.storeOff }

// name works out the store's name for the entry, with its known subjects.
func (r *request) name(call *modules.Call) error {
	if r.ref.Known != nil || r.err != nil {
		return r.err
	}
	var tags []string
	if r.plan.Tags != nil {
		if tags, r.err = r.plan.Tags(*call); r.err != nil {
			return r.err
		}
	}
	known := slices.Grow(r.table.untagged, len(tags))
	for _, tag := range tags {
		if r.err = checkLength("tag", tag, maxName); r.err != nil {
			return r.err
		}
		if s := tagSubject(call.Partition, tag); !slices.Contains(known, s) {
			known = append(known, s)
		}
	}
	r.ref = modules.Ref{Key: r.table.keySubject(r.id), Variant: r.table.variant, Known: known}
	return nil
}

// reading is when a read of the store was sent.
type reading struct {
	seq  uint64
	sent time.Duration
}

func (e *Engine) beginReading() reading { return reading{e.journal.seq.Load(), e.now()} }

// fetch looks in the store.
func (r *request) fetch(ctx context.Context, call *modules.Call) {
	read := &struct {
		refs  [1]modules.Ref
		found [1]modules.Found
	}{refs: [1]modules.Ref{r.ref}}
	began := r.g.e.beginReading()
	r.store.Get(ctx, read.refs[:], read.found[:])
	r.absorb(&read.found[0], began, call)
}

// absorb takes in the store's answer.
func (r *request) absorb(found *modules.Found, began reading, call *modules.Call) {
	now := r.g.e.now()
	r.waited, r.seen = now-began.sent, found.Stamp
	switch {
	case found.Err != nil:
		call.StoreDown = true
		return
	case found.Corrupt:
		r.site.codecFault("the store held something that is not an entry", nil)
		return
	case !found.Hit, found.Invalidated && r.plan.Hold == 0:
		return
	}

	en := r.table.entryOf(r.id, found, began)
	if found.Record.NotFound {
		en.value = notFound{&storedNotFound{classifiers{r.classify, r.typ.Classify}}}
	} else {
		var err error
		if en.value, err = r.decode(found.Record.Value); err != nil {
			r.site.codecFault("a stored value no longer decodes, and counts as a miss", err)
			return
		}
	}
	if en = r.table.admit(en, found, began, now); en == nil {
		return
	}
	if r.quick {
		r.table.put(en, now)
	}
	r.consider(en, modules.SourceStore, call, now)
}

func (r *request) decode(data []byte) (value any, err error) {
	defer catch(&err)
	return r.typ.Decode(data)
}

// entryOf makes an entry, without its value, from the store's answer.
func (t *table) entryOf(id string, found *modules.Found, began reading) *entry {
	record, plan := &found.Record, t.plan.Load()
	// Counting the whole round trip can only make the entry seem older.
	en := &entry{
		id: id, born: began.sent - found.Age, fresh: record.Fresh, keep: record.Keep, stamp: found.Stamp,
		subjects: t.pack(record.Subjects),
	}
	en.weigh(len(record.Value), plan)
	if record.NotFound {
		en.value = notFound{modules.ErrNotFound}
	}
	en.setLoadTime(record.LoadTime)
	en.schedule(plan)
	return en
}

// admit returns what is left of an entry from the store, or nil.
func (t *table) admit(en *entry, found *modules.Found, began reading, now time.Duration) *entry {
	s, seq := t.e.journal.check(t, en.id, en.subjects, began.seq, true)
	if found.Invalidated {
		s = void
	}
	return en.after(s, seq, t.plan.Load(), now)
}

// pack packs subjects less the endpoint's own, which comes first.
func (t *table) pack(subjects []modules.Subject) subjectList {
	if len(subjects) > 0 && subjects[0] == t.subject {
		subjects = subjects[1:]
	}
	return t.e.lists.pack(t.e.journal.seed, subjects)
}

// consider takes a copy that is fresh, or newer than the one in hand.
func (r *request) consider(en *entry, source modules.Source, call *modules.Call, now time.Duration) {
	if en == nil {
		return
	}
	fresh, end := en.life(&r.plan)
	if now-en.born >= end {
		return
	}
	use, stale := modules.UseFresh, now-en.born >= fresh
	if stale {
		use = modules.UseStale
	}
	if call.Judge != nil {
		if verdict := call.Judge(r.copyOf(en, source, use)); !call.RequireFresh || verdict < use {
			use = verdict
		}
	}
	if r.found == nil || use == modules.UseFresh || en.born >= r.found.born {
		r.found, r.source, r.use, r.stale = en, source, use, stale
	}
}

func (r *request) copyOf(en *entry, source modules.Source, use modules.Use) *modules.Copy {
	fresh, end := en.life(&r.plan)
	born := r.g.e.epoch.Add(en.born)
	c := &modules.Copy{
		NotFound: en.isNotFound(), Use: use, Source: source,
		Born: born, Fresh: fresh, Expires: born.Add(end), LoadTime: en.loadTime(),
	}
	if !c.NotFound {
		c.Value = en.value
	}
	return c
}

// resolve answers from a fresh copy, or else enters the chain.
func (r *request) resolve(ctx context.Context, call modules.Call) modules.Result {
	if r.settled(&call) {
		r.seat.leave()
		return r.answer()
	}
	// Only a call that enters the chain pays for a request on the heap.
	carried := *r
	return carried.enterChain(ctx, call)
}

func (r *request) enterChain(ctx context.Context, call modules.Call) modules.Result {
	defer func() { r.seat.leave() }() // unless a flight has taken the seat over
	if r.cached {
		if err := r.name(&call); err != nil {
			return modules.Fail(modules.OutcomePermanent, err)
		}
	}
	if r.found != nil {
		call.Copy = r.copyOf(r.found, r.source, r.use)
	}
	call.Carry = r
	res := r.chain(ctx, call)
	if res.Stale && res.Carry == nil && r.found != nil {
		res.Carry = r.found // so that what is built from the copy falls with it
	}
	return res
}

// settled reports whether the copy in hand answers the call with no handler.
func (r *request) settled(call *modules.Call) bool {
	return r.use == modules.UseFresh && !call.Reload &&
		(r.plan.Ahead == nil || r.g.e.now()-r.found.born < time.Duration(r.found.quiet.Load()))
}

// answer is the result that the copy in hand makes.
func (r *request) answer() modules.Result {
	en := r.found
	fresh, end := en.life(&r.plan)
	res := modules.Result{
		Value: en.value, Outcome: modules.OutcomeValue, Source: r.source,
		Born: r.g.e.epoch.Add(en.born), Fresh: fresh, Keep: end - fresh,
		Stale: r.stale, Carry: en,
	}
	if missing, ok := en.value.(notFound); ok {
		res.Value, res.Err, res.Outcome = nil, missing.err, modules.OutcomeNotFound
	}
	return res
}
