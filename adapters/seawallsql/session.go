package seawallsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/seawall/seawall/modules"
)

var errNotRun = errors.New("seawallsql: a module reported success without running the statement")

// guard runs work on the conn's session, under the guards of the statement's
// route if it has one, and returns what the policy wants invalidated.
func guard[T any](ctx context.Context, c *conn, s *statement, idempotent bool, work func(context.Context) (T, error)) (value T, _ invalidation, err error) {
	if s.route == nil {
		value, err = onSession(ctx, c, work)
		return value, invalidation{}, err
	}
	binding, err := s.route.binding()
	if err != nil {
		return value, invalidation{}, err
	}

	established, conflict := c.session != nil, false
	err = errNotRun
	res := binding.Serve(ctx, modules.Call{
		Op: modules.OpDo, Arg: s, Idempotent: idempotent, Deferred: true,
		// Only the application can repeat what the session has done so far.
		Retrying: established,
		Load: modules.LoaderFunc(func(ctx context.Context, _ modules.Call) (any, error) {
			value, err = onSession(ctx, c, work)
			if conflict = established && isConflict(err); conflict {
				return nil, modules.Permanent(err)
			}
			return nil, err
		}),
	})
	switch {
	case err == nil: // what has happened has happened, whatever a module says
		report(ctx, &res)
	case res.Err != nil && !conflict:
		err = res.Err
	}
	return value, invalidation{ctx, res.Invalidate}, err
}

// onSession runs work once the conn has a real connection.
func onSession[T any](ctx context.Context, c *conn, work func(context.Context) (T, error)) (value T, err error) {
	if c.session != nil {
		return runOn(ctx, c, work)
	}
	// By ErrBadConn a driver promises that nothing ran. Package sql then tries
	// once more and last on a new connection; here the dead ones must run out.
	for try, tries := 1, 3; ; try++ {
		if c.session, err = c.db.pool.Conn(ctx); err != nil {
			return value, err
		}
		if value, err = runOn(ctx, c, work); err == nil || Classify(err) == modules.OutcomePermanent {
			return value, err
		}
		c.release() // it holds no state yet, and a retry should not find it broken
		if !errors.Is(err, driver.ErrBadConn) || try == tries {
			return value, err
		}
		if try == 1 {
			tries = max(tries, c.db.pool.Stats().Idle+2)
		}
	}
}

// runOn abandons the session if work panics, say in a [driver.Valuer]. Package
// sql leaves it locked then, so that closing it would wait for ever.
func runOn[T any](ctx context.Context, c *conn, work func(context.Context) (T, error)) (T, error) {
	var returned bool
	defer func() {
		if !returned {
			c.session = nil
		}
	}()
	value, err := work(ctx)
	returned = true
	return value, err
}

// release gives the real connection back.
func (c *conn) release() {
	if c.session != nil {
		c.session.Close() // fails only if it is closed already
	}
	c.session, c.begun = nil, false
	c.uncommitted.apply(c.db.runtime)
}

// final hides [driver.ErrBadConn] from package sql, which would run the
// statement again on top of the real pool's attempts and the policy's.
func final[T any](value T, err error) (T, error) {
	if errors.Is(err, driver.ErrBadConn) {
		err = &lostConnection{err}
	}
	return value, err
}

// lostConnection matches all that its cause does, except [driver.ErrBadConn].
type lostConnection struct{ cause error }

func (e *lostConnection) Error() string      { return e.cause.Error() }
func (e *lostConnection) As(target any) bool { return errors.As(e.cause, target) }

func (e *lostConnection) Is(target error) bool {
	return !errors.Is(target, driver.ErrBadConn) && errors.Is(e.cause, target)
}
