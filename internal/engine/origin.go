package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/seawall/seawall/modules"
)

// gate makes the handler at OrderGuards, where loads become calls of the origin.
func (rt *route) gate(next modules.Handler) modules.Handler {
	guarded := func(ctx context.Context, call modules.Call) (res modules.Result) {
		if res = next(ctx, call); res.Outcome == modules.OutcomeRefused {
			rt.site.tally.refuse(res.Err, rt.section.Scope)
		}
		return res
	}
	return func(ctx context.Context, call modules.Call) modules.Result {
		r, _ := call.Carry.(*request)
		switch {
		case r != nil && r.primer != nil:
			return r.primer.result()
		case call.CacheOnly:
			return rt.refuseCacheOnly()
		case call.Load == nil:
			return modules.Fail(modules.OutcomePermanent,
				fmt.Errorf("seawall: %s was bound without a loader, and the call has none", rt.section.Scope))
		case r != nil && r.seat != nil:
			return r.seat.take(ctx, call, guarded)
		}
		return guarded(ctx, call)
	}
}

// attempt is the end of the chain. It runs the loader and classifies the result.
func (rt *route) attempt(ctx context.Context, call modules.Call) modules.Result {
	if err := ctx.Err(); err != nil {
		return modules.GaveUp(err)
	}
	r, _ := call.Carry.(*request)
	if r != nil && r.rehearsing {
		return modules.Fail(modules.OutcomeRefused, errRehearsed)
	}
	e := rt.g.e
	a := &attempt{
		rt: rt, partition: call.Partition, began: e.now(),
		rank: call.Rank, retrying: call.Retrying, requireFresh: call.RequireFresh,
		reads: call.Op == modules.OpGet, fresh: modules.Forever, keep: modules.Forever,
	}
	if a.parent = ctx; call.Timeout > 0 {
		a.at = e.epoch.Add(a.began + min(call.Timeout, modules.Forever-a.began))
		defer a.release()
	}
	a.into = a
	if a.outer, _ = call.Outer.(*attempt); a.outer != nil && call.Binding == modules.Binding(rt.site.plain) {
		a.into = a.outer.into
	}
	if r != nil && a.reads && rt.shared {
		a.table, a.id = r.table, r.id
	}

	tally := &rt.site.tally
	tally.begun.Add(1)
	if outer := call.Within(modules.Scope{Origin: rt.section.Scope.Origin}); outer != nil && outer.Once(e) {
		tally.nested.Add(1)
	}
	value, err := a.run(&call)
	outcome := rt.outcome(a, &call, err)
	if outcome == modules.OutcomeFailed {
		tally.failures.Add(1)
	}
	return a.result(value, a.explain(err, outcome, call.Op), outcome)
}

func (a *attempt) run(call *modules.Call) (value any, err error) {
	e := a.rt.g.e
	defer func() {
		if p := recover(); p != nil {
			value, err = nil, e.panicked(a.Scope(), p)
		}
		a.mu.Lock()
		a.ended.Store(true)
		a.mu.Unlock()
		tally := &a.rt.site.tally
		tally.time.Add(int64(e.now() - a.began))
		tally.ended.Add(1)
	}()
	return call.Load.Load(a, *call)
}

func (rt *route) outcome(ctx context.Context, call *modules.Call, err error) modules.Outcome {
	if err == nil {
		return modules.OutcomeValue
	}
	// What Seawall knows for certain comes before any classifier's opinion.
	switch {
	case errors.Is(err, modules.ErrNotFound):
		return modules.OutcomeNotFound
	case modules.IsPermanent(err), errors.Is(err, modules.ErrNoPartition):
		return modules.OutcomePermanent
	case errors.Is(err, modules.ErrRefused):
		return modules.OutcomeRefused
	case timedOut(ctx):
		return modules.OutcomeFailed
	case ctx.Err() != nil, errors.Is(err, modules.ErrClosed):
		return modules.OutcomeCanceled
	}
	return classifiers{rt.classify, call.Binding.Type().Classify}.outcome(err)
}

// classifiers are the application's and the adapter's. Either may be nil.
type classifiers [2]func(error) modules.Outcome

func (all classifiers) outcome(err error) modules.Outcome {
	for _, classify := range all {
		if classify != nil {
			if outcome := classify(err); outcome > modules.OutcomeValue {
				return outcome
			}
		}
	}
	if errors.Is(err, sql.ErrNoRows) {
		return modules.OutcomeNotFound
	}
	return modules.OutcomeFailed
}

// panicked logs a recovered panic with its stack, and returns it as an error.
func (e *Engine) panicked(scope modules.Scope, p any) error {
	err := fmt.Errorf("seawall: %s: panic: %v", scope, p)
	e.log.Error("recovered from a panic", append(scopeFields(scope), "error", err, "stack", string(debug.Stack()))...)
	return err
}

// contain turns a panic into a result, on a goroutine that the caller cannot guard.
func (e *Engine) contain(scope modules.Scope, res *modules.Result) {
	if p := recover(); p != nil {
		*res = modules.Fail(modules.OutcomeFailed, e.panicked(scope, p))
	}
}

// catch turns a panic in an application's codec into an error.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
