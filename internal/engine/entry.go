package engine

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// entry is a result with its lifetime. Only its atomic fields ever change.
// It fills a size class of 96 bytes exactly.
type entry struct {
	id string
	// value is the caller's, or notFound, or a failure.
	value any
	// born is on the engine's clock.
	born time.Duration
	// quiet is the age up to which a hit runs no handler.
	quiet atomic.Int64
	// checked is the journal's number up to which the entry is known to stand.
	checked atomic.Uint64

	// A hit reads none of the rest. fresh counts from born, and keep from there.
	fresh, keep time.Duration
	stamp       modules.Stamp
	// subjects are what it depends on, beside its key and its endpoint.
	subjects   subjectList
	loadMicros uint32
	weight     uint32
}

type (
	// notFound keeps the loader's own error, which callers may test for.
	notFound struct{ err error }
	failure  struct{ err error }
)

func (en *entry) isNotFound() bool {
	_, ok := en.value.(notFound)
	return ok
}

func (en *entry) loadTime() time.Duration { return time.Duration(en.loadMicros) * time.Microsecond }

func (en *entry) setLoadTime(d time.Duration) {
	en.loadMicros = uint32(min(d.Microseconds(), math.MaxUint32))
}

// life returns the ages at which the entry turns stale and ends under a plan,
// which may be stricter than the one that it was loaded under.
func (en *entry) life(p *modules.Plan) (fresh, end time.Duration) {
	switch en.value.(type) {
	case failure:
		return en.fresh, en.fresh
	case notFound:
		fresh = min(en.fresh, p.Fresh, p.NotFound)
		return fresh, fresh
	}
	fresh = min(en.fresh, p.Fresh)
	return fresh, fresh + min(en.keep, p.Keep, modules.Forever-fresh)
}

// schedule sets the age from which hits enter the chain.
func (en *entry) schedule(p *modules.Plan) {
	quiet, _ := en.life(p)
	if p.Ahead != nil && !en.isNotFound() {
		quiet -= min(p.Ahead(quiet, en.loadTime()), quiet)
	}
	en.quiet.Store(int64(quiet))
}

// shortened returns a copy that lives no longer than given, and stands at seq.
func (en *entry) shortened(fresh, keep time.Duration, seq uint64) *entry {
	short := &entry{
		id: en.id, value: en.value, born: en.born, fresh: min(en.fresh, fresh), keep: min(en.keep, keep),
		stamp: en.stamp, subjects: en.subjects, loadMicros: en.loadMicros, weight: en.weight,
	}
	short.quiet.Store(min(en.quiet.Load(), int64(fresh)))
	short.checked.Store(seq)
	return short
}

// after returns what is left of the entry, given how it stands at seq: itself,
// a copy that lives less long, or nil.
func (en *entry) after(s standing, seq uint64, p *modules.Plan, now time.Duration) *entry {
	switch age := now - en.born; s {
	case void:
		if _, failed := en.value.(failure); failed {
			return nil
		}
		en = en.shortened(p.Hold, 0, seq)
	case doubtful:
		en = en.shortened(age, en.keep, seq)
	default:
		en.checked.Store(seq)
	}
	if _, end := en.life(p); now-en.born >= end {
		return nil
	}
	return en
}
