package engine

import (
	"hash/maphash"
	"math"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/seawall/seawall/modules"
)

const (
	sweepEvery = time.Minute
	// entryWeight is the least that an entry weighs. Larger ones weigh by their
	// share of MaxSize, so that one bound enforces both limits.
	entryWeight = 16
)

// table is the memory tier and the flights of one endpoint, for one type.
//
// The caches are keyed by a hash of the entry's id, so that every key type
// shares one code path and a lookup can use a key that lives on the stack. They
// have no expiry of their own: readers check it, and the sweep frees the rest.
type table struct {
	e       *Engine
	variant string
	subject modules.Subject
	// untagged holds just subject. Entries without tags share it.
	untagged []modules.Subject
	// prefix and an entry's id make the subject of its key.
	prefix      string
	partitioned bool
	// plan is the latest under which the endpoint was cached.
	plan atomic.Pointer[modules.Plan]

	values *otter.Cache[uint64, *entry]
	// negatives are apart, so that a scan of missing keys evicts no value.
	negatives *otter.Cache[uint64, *entry]
	// heat is nil unless the plan counts reads.
	heat atomic.Pointer[heat]

	mu      sync.Mutex
	flights map[string]*flight
	flying  int
	reads   map[string]*sharedRead
}

func newTable(e *Engine, rt *route, variant string) *table {
	endpoint := rt.section.Scope.Endpoint
	t := &table{
		e: e, variant: variant, subject: endpointSubject(endpoint),
		prefix: string(keySubject(endpoint, "", "")), partitioned: rt.section.Partitioned,
		flights: map[string]*flight{}, reads: map[string]*sharedRead{},
		values: otter.Must(&otter.Options[uint64, *entry]{
			MaximumWeight: uint64(rt.plan.MaxEntries) * entryWeight,
			Weigher:       func(_ uint64, en *entry) uint32 { return en.weight },
		}),
		negatives: otter.Must(&otter.Options[uint64, *entry]{MaximumSize: rt.plan.MaxNegative}),
	}
	t.untagged = []modules.Subject{t.subject}
	if t.partitioned {
		t.prefix = strings.TrimSuffix(t.prefix, ":")
	}
	t.plan.Store(&rt.plan)
	return t
}

func (t *table) adopt(p *modules.Plan) {
	if p.Fresh == 0 {
		return
	}
	if !p.CountReads {
		t.heat.Store(nil)
	} else if t.heat.Load() == nil {
		t.heat.Store(new(heat))
	}
	was := t.plan.Swap(p)
	if p.MaxEntries != was.MaxEntries || p.MaxNegative != was.MaxNegative {
		t.values.SetMaximum(uint64(p.MaxEntries) * entryWeight)
		t.negatives.SetMaximum(uint64(p.MaxNegative))
	}
	if was.Memory && !p.Memory {
		t.values.InvalidateAll()
	}
}

func (t *table) id(partition, key string) string {
	if !t.partitioned {
		return key
	}
	return string(appendID(make([]byte, 0, 256), partition, key))
}

func appendID(dst []byte, partition, key string) []byte {
	return append(append(append(dst, url.QueryEscape(partition)...), ':'), key...)
}

func (t *table) key(id string) modules.Key {
	if !t.partitioned {
		return modules.Key{Key: id}
	}
	escaped, key, _ := strings.Cut(id, ":")
	partition, _ := url.QueryUnescape(escaped)
	return modules.Key{Partition: partition, Key: key}
}

func (t *table) keySubject(id string) modules.Subject { return modules.Subject(t.prefix + id) }

func (t *table) slot(id string) uint64 { return maphash.String(t.e.journal.seed, id) }

// A key's remembered failure sits beside its "not found".
func (t *table) failureSlot(id string) uint64 { return ^t.slot(id) }

// weigh sets the weight, given the size of the value.
func (en *entry) weigh(size int, p *modules.Plan) {
	share := float64(size+len(en.id)+en.subjects.size()) / float64(p.MaxSize)
	en.weight = uint32(min(max(share*float64(p.MaxEntries), 1)*entryWeight, math.MaxUint32))
}

// get returns the newest copy of a key that may still be served.
func (t *table) get(id string, now time.Duration) *entry {
	slot := t.slot(id)
	value, missing := t.read(t.values, slot, id, now), t.read(t.negatives, slot, id, now)
	if value == nil || missing != nil && missing.born >= value.born {
		return missing
	}
	return value
}

// failure returns the error that a key is being left alone for, or nil.
func (t *table) failure(id string, now time.Duration) error {
	if en := t.read(t.negatives, t.failureSlot(id), id, now); en != nil {
		if f, ok := en.value.(failure); ok {
			return f.err
		}
	}
	return nil
}

func (t *table) read(c *otter.Cache[uint64, *entry], slot uint64, id string, now time.Duration) *entry {
	if en, ok := c.GetIfPresent(slot); ok && en.id == id {
		return t.review(c, slot, en, now)
	}
	return nil
}

// review brings a cached entry up to date with the journal and the clock.
func (t *table) review(c *otter.Cache[uint64, *entry], slot uint64, en *entry, now time.Duration) *entry {
	left := t.remainder(en, now)
	if left != en {
		c.ComputeIfPresent(slot, func(present *entry) (*entry, otter.ComputeOp) {
			switch {
			case present != en:
				return nil, otter.CancelOp
			case left == nil:
				return nil, otter.InvalidateOp
			}
			return left, otter.WriteOp
		})
	}
	return left
}

func (t *table) remainder(en *entry, now time.Duration) *entry {
	s, seq := sound, en.checked.Load()
	if seq != t.e.journal.seq.Load() {
		s, seq = t.e.journal.check(t, en.id, en.subjects, seq, false)
	}
	return en.after(s, seq, t.plan.Load(), now)
}

// put caches what is left of an entry, unless a better one is there.
func (t *table) put(en *entry, now time.Duration) {
	if en = t.remainder(en, now); en == nil {
		return
	}
	slot, home, other := t.slot(en.id), t.values, t.negatives
	switch en.value.(type) {
	case failure:
		t.negatives.Set(t.failureSlot(en.id), en)
		return
	case notFound:
		home, other = other, home
	}
	t.dropOlder(other, slot, en.born)
	fresh := now-en.born < en.fresh
	home.Compute(slot, func(present *entry, found bool) (*entry, otter.ComputeOp) {
		if found && present.id == en.id && present.born > en.born {
			// A newer copy gives way only if it is stale and this one is not.
			if left := t.remainder(present, now); left != nil && (!fresh || now-left.born < left.fresh) {
				return nil, otter.CancelOp
			}
		}
		return en, otter.WriteOp
	})
}

// drop removes the copies of a key that were born by then.
func (t *table) drop(id string, born time.Duration) {
	t.dropOlder(t.values, t.slot(id), born)
	t.dropOlder(t.negatives, t.slot(id), born)
}

func (t *table) dropOlder(c *otter.Cache[uint64, *entry], slot uint64, born time.Duration) {
	c.ComputeIfPresent(slot, func(present *entry) (*entry, otter.ComputeOp) {
		if present.born > born {
			return nil, otter.CancelOp
		}
		return nil, otter.InvalidateOp
	})
}

// sweep frees expired and invalidated entries, and then the journal's marks.
func (e *Engine) sweep() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	var swept uint64
	for {
		// Marks stay for a round if there is room, for the loads in flight.
		upTo := swept
		select {
		case <-e.ctx.Done():
			return
		case <-tick.C:
			swept = e.journal.seq.Load()
		case <-e.journal.crowded:
			swept = e.journal.seq.Load()
			upTo = swept
		}
		for _, rt := range e.current.Load().routes {
			for _, t := range rt.site.allTables() {
				t.sweep(e.now())
			}
		}
		e.journal.forget(upTo)
	}
}

func (t *table) sweep(now time.Duration) {
	for _, c := range []*otter.Cache[uint64, *entry]{t.values, t.negatives} {
		for slot, en := range c.All() {
			t.review(c, slot, en, max(now, en.born))
		}
	}
}
