package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/seawall/seawall/adapters/seawallsql/internal/sqltext"
)

// conn is a connection of the wrapped database. It stands for a real one only
// from its first statement that cannot be cached until it goes back to its pool.
// So a cached answer needs no connection, and a [sql.Conn] keeps its session.
//
// Package sql never calls one conn from two goroutines at once.
type conn struct {
	db      *database
	session *sql.Conn
	tx      *tx
	// begun says that the text of a statement may have opened a transaction.
	begun bool
	// uncommitted waits for the end of a transaction.
	uncommitted invalidations
}

var (
	_ driver.QueryerContext     = (*conn)(nil)
	_ driver.ExecerContext      = (*conn)(nil)
	_ driver.ConnPrepareContext = (*conn)(nil)
	_ driver.ConnBeginTx        = (*conn)(nil)
	_ driver.NamedValueChecker  = (*conn)(nil)
	_ driver.Pinger             = (*conn)(nil)
	_ driver.SessionResetter    = (*conn)(nil)
	_ driver.Validator          = (*conn)(nil)
)

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return final(c.query(ctx, text, args, c.querier))
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return final(c.exec(ctx, text, args, c.querier))
}

func (c *conn) querier() querier {
	if c.tx != nil {
		return c.tx.real
	}
	return c.session
}

func (c *conn) query(ctx context.Context, text string, args []driver.NamedValue, on func() querier) (driver.Rows, error) {
	ctx = c.tx.inherit(ctx)
	s, err := c.db.statement(ctx, text, args)
	if err != nil {
		return nil, err
	}
	if s.route == nil {
		return onSession(ctx, c, func(ctx context.Context) (driver.Rows, error) { return s.open(ctx, on()) })
	}

	// A session may see rows, tables and settings that others do not.
	reads := s.route.reads(text)
	if reads && c.session == nil {
		if key, ok := s.freeze(); ok {
			return s.read(ctx, key)
		}
		c.db.unkeyed.Add(1)
	}
	value, written, err := guard(ctx, c, s, reads, func(ctx context.Context) (any, error) { return s.fetch(ctx, on()) })
	if reads {
		written.tags = nil // the chain took it for a write
	}
	if stream, ok := value.(*rows); ok {
		stream.afterClose = func() { c.wrote(written) }
	} else {
		c.wrote(written)
	}
	if err != nil {
		return nil, err
	}
	return rowsOf(ctx, value), nil
}

func (c *conn) exec(ctx context.Context, text string, args []driver.NamedValue, on func() querier) (driver.Result, error) {
	ctx = c.tx.inherit(ctx)
	s, err := c.db.statement(ctx, text, args)
	if err != nil {
		return nil, err
	}
	c.begun = c.begun || sqltext.Begins(text)
	result, written, err := guard(ctx, c, s, false, func(ctx context.Context) (sql.Result, error) {
		return on().ExecContext(ctx, text, s.args...)
	})
	c.wrote(written)
	if c.tx == nil && c.begun && sqltext.Commits(text) {
		c.uncommitted.apply(c.db.runtime)
	}
	return result, err
}

// Ping asks the database itself, whatever the policy says.
func (c *conn) Ping(ctx context.Context) error {
	_, err := final(onSession(ctx, c, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.session.PingContext(ctx)
	}))
	return err
}

// CheckNamedValue leaves the arguments for the real driver to convert.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

// ResetSession has nothing to do, but without it package sql would close a
// [sql.Conn] whose transaction was cancelled.
func (c *conn) ResetSession(context.Context) error { return nil }

// IsValid is how package sql says that the conn is going back to its pool.
func (c *conn) IsValid() bool {
	c.release()
	return true
}

func (c *conn) Close() error {
	c.release()
	return nil
}
