package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/seawall/seawall/modules"
)

// BatchLoader loads the keys at the given indexes of a batch in one origin call,
// and passes each value to found. Without an error, the others do not exist.
type BatchLoader func(ctx context.Context, indexes []int, found func(index int, value any)) error

// ServeMany answers reads with one read of the store and, if load is not nil,
// one call of the origin. Each key still passes the chain and flies on its own.
func (b *Binding) ServeMany(ctx context.Context, calls []modules.Call, load BatchLoader) []modules.Result {
	results := make([]modules.Result, len(calls))
	v := b.enter()
	if v == nil {
		for i := range results {
			results[i] = closed()
		}
		return results
	}
	defer v.g.leave()

	requests := make([]request, len(calls))
	unanswered, refs := make([]int, 0, len(calls)), make([]modules.Ref, 0, len(calls))
	for i := range calls {
		call, r := &calls[i], &requests[i]
		if err := v.admit(ctx, b, call); err != nil {
			results[i] = modules.Fail(modules.OutcomePermanent, err)
		} else if *r = v.request(call); r.recall(call) {
			unanswered, refs = append(unanswered, i), append(refs, r.ref)
		}
	}
	if len(refs) > 0 {
		found, began := make([]modules.Found, len(refs)), b.e.beginReading()
		v.store.Get(ctx, refs, found)
		for n, i := range unanswered {
			requests[i].absorb(&found[n], began, &calls[i])
		}
	}

	var wg sync.WaitGroup
	gathering := newBatch(load)
	for i := range calls {
		switch r := &requests[i]; {
		case r.view == nil:
		case r.settled(&calls[i]):
			results[i] = r.answer()
		default:
			r.seat = gathering.reserve(i)
			wg.Go(func() {
				defer b.e.contain(v.scope, &results[i])
				results[i] = r.resolve(ctx, calls[i])
			})
		}
	}
	gathering.vacate()
	wg.Wait()
	for i := range results {
		v.conclude(ctx, &calls[i], &results[i])
	}
	return results
}

// batch gathers the loads of one ServeMany at the guards. It sets off when each
// seat is either taken or left. A key leaves as soon as it would have to wait
// for another's load, so two batches never wait for each other.
type batch struct {
	load  BatchLoader
	ready chan struct{}
	done  chan struct{}

	mu     sync.Mutex
	vacant int
	taken  []*seat
}

// seat is one key's place in a batch. A nil seat is none.
type seat struct {
	batch *batch
	index int
	// spent is guarded by batch.mu.
	spent bool
	call  modules.Call
	// value and by are set by the attempt that found the key.
	value any
	by    *attempt
	res   modules.Result
}

func newBatch(load BatchLoader) *batch {
	// One vacancy is the maker's, until all seats are reserved.
	return &batch{load: load, ready: make(chan struct{}), done: make(chan struct{}), vacant: 1}
}

func (b *batch) reserve(index int) *seat {
	if b.load == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.vacant++
	return &seat{batch: b, index: index}
}

func (b *batch) vacate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.vacateLocked()
}

func (b *batch) vacateLocked() {
	if b.vacant--; b.vacant == 0 {
		close(b.ready)
	}
}

func (s *seat) leave() {
	if s == nil {
		return
	}
	s.batch.mu.Lock()
	defer s.batch.mu.Unlock()
	if !s.spent {
		s.spent = true
		s.batch.vacateLocked()
	}
}

// take waits for the batch and returns this key's part of it. The first to
// arrive makes the call. A key that has left loads alone.
func (s *seat) take(ctx context.Context, call modules.Call, guarded modules.Handler) modules.Result {
	b := s.batch
	b.mu.Lock()
	if s.spent {
		b.mu.Unlock()
		return guarded(ctx, call)
	}
	s.spent, s.call = true, call
	b.taken = append(b.taken, s)
	first := len(b.taken) == 1
	b.vacateLocked()
	b.mu.Unlock()

	if first {
		<-b.ready
		b.run(ctx, call, guarded)
	}
	<-b.done
	return s.res
}

func (b *batch) run(ctx context.Context, call modules.Call, guarded modules.Handler) {
	res := modules.Fail(modules.OutcomeFailed, errExited)
	defer func() {
		for _, s := range b.taken {
			s.settle(res)
		}
		close(b.done)
	}()
	for _, s := range b.taken {
		call.Rank = min(call.Rank, s.call.Rank)
		call.StoreDown = call.StoreDown || s.call.StoreDown
	}
	call.Key, call.Arg, call.Copy, call.Carry, call.Load = "", nil, nil, nil, b
	res = guarded(ctx, call)
}

// Load asks for the keys that no earlier attempt has found.
func (b *batch) Load(ctx context.Context, _ modules.Call) (any, error) {
	var indexes []int
	missing := map[int]*seat{}
	for _, s := range b.taken {
		if s.by == nil {
			indexes, missing[s.index] = append(indexes, s.index), s
		}
	}
	slices.Sort(indexes)
	return nil, b.load(ctx, indexes, func(index int, value any) {
		missing[index].value, missing[index].by = value, runningAttempt(ctx)
	})
}

func (s *seat) settle(whole modules.Result) {
	switch s.res = whole; {
	case s.by != nil:
		s.res = s.by.result(s.value, nil, modules.OutcomeValue)
	case whole.Outcome == modules.OutcomeValue:
		s.res.Err, s.res.Outcome = modules.ErrNotFound, modules.OutcomeNotFound
	}
}
