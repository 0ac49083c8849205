package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/seawall/seawall/modules"
)

const (
	// At crowdedJournal subjects the sweep starts early. At fullJournal the
	// journal is emptied, which voids every entry that the sweep has not reached.
	crowdedJournal = 1 << 17
	fullJournal    = 1 << 20
)

// journal remembers recent invalidations, so that making one costs the same
// whatever it covers, and no load or read in flight can race with it.
//
// Each change takes the next number. An entry carries the number up to which it
// is known to stand, starting with the one from before its load or read began.
// A hit compares that with the present number, and only if they differ looks
// its subjects up. The sweep checks every entry, after which old marks can go.
type journal struct {
	seq     atomic.Uint64
	seed    maphash.Seed
	crowded chan struct{}

	mu    sync.RWMutex
	marks map[uint64]mark
	// floor is the newest number forgotten. What is older cannot be vouched for.
	floor uint64
	// gap is when the store last said that invalidations may have been missed.
	gap uint64
}

type mark struct {
	voided uint64
	// The store may hold the old entries while deliveries are pending, so a read
	// of it counts only if it began after settled.
	settled uint64
	pending int32
}

// standing is what the journal knows of an entry.
type standing uint8

const (
	sound    standing = iota
	doubtful          // an invalidation of it may have been missed
	void
)

func (j *journal) init() {
	j.seed = maphash.MakeSeed()
	j.crowded = make(chan struct{}, 1)
	j.marks = map[uint64]mark{}
}

// id stands for a subject. A collision only voids an entry needlessly.
func (j *journal) id(s modules.Subject) uint64 { return maphash.String(j.seed, string(s)) }

// change applies edit to the marks of subjects under the next number.
func (j *journal) change(subjects []modules.Subject, edit func(m *mark, seq uint64)) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	seq := j.seq.Load() + 1
	for _, s := range subjects {
		id := j.id(s)
		m := j.marks[id]
		edit(&m, seq)
		j.marks[id] = m
	}
	j.seq.Store(seq)

	if len(j.marks) >= fullJournal {
		j.forgetLocked(seq)
	} else if len(j.marks) >= crowdedJournal {
		select {
		case j.crowded <- struct{}{}:
		default:
		}
	}
	return seq
}

// void records an invalidation. One that is pending must be settled later.
func (j *journal) void(subjects []modules.Subject, pending bool) {
	j.change(subjects, func(m *mark, seq uint64) {
		if m.voided = seq; pending {
			m.pending++
		}
	})
}

// supersede is a pending void of a key that was just written. It also reports
// whether the key had stood since the write began.
func (j *journal) supersede(key modules.Subject, since uint64) (seq uint64, alone bool) {
	seq = j.change([]modules.Subject{key}, func(m *mark, seq uint64) {
		alone = m.voided <= since && j.floor <= since
		m.voided = seq
		m.pending++
	})
	return seq, alone
}

// distrust hides the store's entries of subjects until they are settled, and
// leaves those in memory alone.
func (j *journal) distrust(subjects []modules.Subject) {
	j.change(subjects, func(m *mark, _ uint64) { m.pending++ })
}

func (j *journal) settle(subjects []modules.Subject) {
	j.change(subjects, func(m *mark, seq uint64) {
		m.pending--
		m.settled = seq
	})
}

func (j *journal) missed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.gap = j.seq.Add(1)
}

// check says how an entry of t stands, given that it stood at since, and up to
// which number that holds. If stored, it was read from the store at since.
func (j *journal) check(t *table, id string, subjects subjectList, since uint64, stored bool) (standing, uint64) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	seq := j.seq.Load()
	if since < j.floor {
		return void, seq
	}
	if len(j.marks) > 0 {
		hit := func(id uint64) bool {
			m := j.marks[id]
			return m.voided > since || stored && (m.pending > 0 || m.settled > since)
		}
		var key maphash.Hash
		key.SetSeed(j.seed)
		key.WriteString(t.prefix)
		key.WriteString(id)
		if hit(key.Sum64()) || hit(j.id(t.subject)) {
			return void, seq
		}
		for s := range subjects.all() {
			if hit(j.id(s)) {
				return void, seq
			}
		}
	}
	if since < j.gap {
		return doubtful, seq
	}
	return sound, seq
}

// stood is check for all that an entry depends on but its key.
func (j *journal) stood(t *table, subjects subjectList, since uint64) bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	for s := range subjects.all() {
		if j.marks[j.id(s)].voided > since {
			return false
		}
	}
	return max(j.floor, j.gap, j.marks[j.id(t.subject)].voided) <= since
}

// forget drops the settled marks up to a number.
func (j *journal) forget(upTo uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.forgetLocked(upTo)
}

func (j *journal) forgetLocked(upTo uint64) {
	// A new map, since one never gives memory back.
	kept := map[uint64]mark{}
	for id, m := range j.marks {
		if last := max(m.voided, m.settled); m.pending > 0 || last > upTo {
			kept[id] = m
		} else {
			j.floor = max(j.floor, last)
		}
	}
	j.marks = kept
}
