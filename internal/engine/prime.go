package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seawall/seawall/modules"
)

// primers is how many keys of a query are cached at a time.
const primers = 32

// primer is a value that a query has loaded before its key's flight began. The
// flight treats it as its own load, but as old as the query.
type primer struct {
	began reading
	value any
	by    *attempt
}

// Prime runs a query under the guards and caches the values that it returns.
func (b *Binding) Prime(ctx context.Context, query func(context.Context) (map[string]any, error)) error {
	var (
		values map[string]any
		began  reading
		by     *attempt
	)
	err := b.query(ctx, modules.Call{
		Op: modules.OpDo, Rank: modules.RankBackground, Idempotent: true,
		Load: modules.LoaderFunc(func(ctx context.Context, _ modules.Call) (_ any, err error) {
			began, by = b.e.beginReading(), runningAttempt(ctx)
			by.reads = true
			values, err = query(ctx)
			return nil, err
		}),
	})
	if err != nil {
		return err
	}

	var (
		wg    sync.WaitGroup
		once  sync.Once
		first error
	)
	slots := make(chan struct{}, primers)
	for key, value := range values {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			if err := b.prime(ctx, key, &primer{began, value, by}); err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	wg.Wait()
	return first
}

// query skips the handlers for callers, to which an OpDo is a write.
func (b *Binding) query(ctx context.Context, call modules.Call) error {
	v := b.enter()
	if v == nil {
		return modules.ErrClosed
	}
	defer v.g.leave()
	if err := v.admit(ctx, b, &call); err != nil {
		return modules.Permanent(err)
	}
	return v.load(ctx, call).Err
}

func (b *Binding) prime(ctx context.Context, key string, p *primer) (err error) {
	defer catch(&err)
	ctx, call, err := b.Restore(ctx, modules.Key{Key: key})
	if err != nil {
		return err
	}
	v := b.enter()
	if v == nil {
		return modules.ErrClosed
	}
	defer v.g.leave()
	if err := v.admit(ctx, b, &call); err != nil || !v.cached {
		return err
	}
	call.RequireFresh = true
	r := v.request(&call)
	r.primer = p
	if r.recall(&call) {
		r.fetch(ctx, &call)
	}
	if err := r.resolve(ctx, call).Err; !errors.Is(err, modules.ErrNotFound) {
		return err
	}
	return nil
}

func (p *primer) result() modules.Result { return p.by.result(p.value, nil, modules.OutcomeValue) }

// backdate makes up for a lease that was taken after the query: the record
// lives that much less, and must have stood that much longer.
func (p *primer) backdate(d *draft, key modules.Subject, now time.Duration) {
	if p == nil || d.record == nil {
		return
	}
	early := now - p.began.sent
	if d.record.Fresh -= early; d.record.Fresh <= 0 {
		d.record = nil
		return
	}
	d.record.Subjects = append(d.record.Subjects, key)
	d.since = map[modules.Subject]modules.Stamp{}
	for _, s := range d.record.Subjects {
		d.since[s] = d.stamp - micros(early)
	}
}
