package engine

import (
	"context"
	"slices"

	"github.com/seawall/seawall/modules"
)

// sharedRead is a read of the store that later callers of the key may wait for.
// A stampede would otherwise send a read for each caller, and spend on those the
// timeout that the lease needs.
type sharedRead struct {
	began reading
	store modules.Store
	known []modules.Subject
	// done is made by the first to wait, under table.mu.
	done chan struct{}

	// These are set before done is closed. If answered is not, the reader left.
	answered, down bool
	entry          *entry
	seen           modules.Stamp
}

// fetchShared is fetch for a caller's first look.
func (r *request) fetchShared(ctx context.Context, call *modules.Call) {
	// Without a memory tier, a call must see what was invalidated anywhere before it began.
	if !r.quick {
		r.fetch(ctx, call)
		return
	}
	read, leading := r.joinRead()
	if !leading {
		r.follow(ctx, read, call)
		return
	}
	defer r.table.endRead(r.id, read)
	r.fetch(ctx, call)
	read.answered, read.down, read.seen = ctx.Err() == nil, call.StoreDown, r.seen
	if r.source == modules.SourceStore {
		read.entry = r.found
	}
}

// joinRead finds a read in progress that is as good as a new one, or registers one.
func (r *request) joinRead() (read *sharedRead, leading bool) {
	t := r.table
	began := t.e.beginReading()
	t.mu.Lock()
	defer t.mu.Unlock()
	read = t.reads[r.id]
	if read == nil || read.began.seq < r.seq || read.store != r.store || !slices.Equal(read.known, r.ref.Known) {
		read = &sharedRead{began: began, store: r.store, known: r.ref.Known}
		t.reads[r.id] = read
		return read, true
	}
	if read.done == nil {
		read.done = make(chan struct{})
	}
	return read, false
}

func (t *table) endRead(id string, read *sharedRead) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reads[id] == read {
		delete(t.reads, id)
	}
	if read.done != nil {
		close(read.done)
	}
}

func (r *request) follow(ctx context.Context, read *sharedRead, call *modules.Call) {
	e := r.g.e
	joined := e.now()
	select {
	case <-ctx.Done():
		return
	case <-read.done:
	}
	if read.answered {
		call.StoreDown, r.seen = read.down, read.seen
		r.consider(read.entry, modules.SourceStore, call, e.now())
	} else {
		rest, cancel := context.WithTimeout(ctx, r.store.Timeout()-(e.now()-joined))
		defer cancel()
		r.fetch(rest, call)
	}
	r.waited = e.now() - joined
}
