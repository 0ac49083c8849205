package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/seawall/seawall/modules"
)

// explain makes a loader's error match what its outcome promises a caller.
func (a *attempt) explain(err error, outcome modules.Outcome, op modules.Op) error {
	switch {
	case outcome == modules.OutcomeNotFound && !errors.Is(err, modules.ErrNotFound):
		return fmt.Errorf("%w: %w", modules.ErrNotFound, err)
	case outcome == modules.OutcomeFailed && timedOut(a) && !errors.Is(err, modules.ErrTimeout):
		return &timeoutError{a.Scope(), err}
	case (op == modules.OpSet || op == modules.OpAdd) && errors.Is(err, modules.ErrRefused):
		return &begunError{a.Scope(), err}
	}
	return err
}

func timedOut(ctx context.Context) bool {
	return ctx.Err() != nil && errors.Is(context.Cause(ctx), modules.ErrTimeout)
}

// timeoutError is a loader's error after the policy's deadline.
type timeoutError struct {
	scope modules.Scope
	err   error
}

func (t *timeoutError) Error() string {
	return fmt.Sprintf("seawall: %s: the origin took too long: %v", t.scope, t.err)
}

func (t *timeoutError) Unwrap() []error { return []error{t.err, modules.ErrTimeout} }

// Timeout is what [net/url.Error] asks, without unwrapping.
func (t *timeoutError) Timeout() bool { return true }

// begunError is the refusal of a call inside a write. It matches all that its
// cause does but [modules.ErrRefused], which would say that nothing was written.
type begunError struct {
	scope modules.Scope
	err   error
}

func (b *begunError) Error() string {
	return fmt.Sprintf("seawall: %s: the write began, but a call inside it did not: %v", b.scope, b.err)
}

func (b *begunError) Is(target error) bool {
	return target != modules.ErrRefused && errors.Is(b.err, target)
}

func (b *begunError) As(target any) bool { return errors.As(b.err, target) }

// storedNotFound is a "not found" from the store, which has lost the loader's own
// error. It matches any error that means the same here, so that a caller who
// tests for sql.ErrNoRows does not depend on the tier.
type storedNotFound struct{ classifiers }

func (storedNotFound) Error() string { return modules.ErrNotFound.Error() }

func (s *storedNotFound) Is(target error) bool {
	return errors.Is(target, modules.ErrNotFound) || s.outcome(target) == modules.OutcomeNotFound
}
