package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// stmt is a prepared statement. Outside a transaction it is only its text, so
// that preparing needs no connection and a cached answer needs none either.
type stmt struct {
	conn *conn
	text string
	// real is prepared in tx. Some drivers keep state there, as for COPY.
	real *sql.Stmt
	tx   *tx
}

func (c *conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	s := &stmt{conn: c, text: text, tx: c.tx}
	var err error
	if c.tx != nil {
		s.real, err = c.tx.real.PrepareContext(ctx, text)
	}
	return final(s, err)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return final(s.conn.query(ctx, s.text, args, s.querier))
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return final(s.conn.exec(ctx, s.text, args, s.querier))
}

func (s *stmt) querier() querier {
	if s.real != nil && s.tx == s.conn.tx {
		return prepared{s.real}
	}
	return s.conn.querier()
}

// NumInput leaves the counting to the real driver.
func (s *stmt) NumInput() int { return -1 }

func (s *stmt) Close() error {
	if s.real == nil {
		return nil
	}
	return s.real.Close()
}

// prepared is a querier that knows its text already.
type prepared struct{ stmt *sql.Stmt }

func (p prepared) QueryContext(ctx context.Context, _ string, args ...any) (*sql.Rows, error) {
	return p.stmt.QueryContext(ctx, args...)
}

func (p prepared) ExecContext(ctx context.Context, _ string, args ...any) (sql.Result, error) {
	return p.stmt.ExecContext(ctx, args...)
}

// The driver interfaces demand these, but package sql calls the ones with a context.

func (c *conn) Prepare(string) (driver.Stmt, error)        { return nil, errors.ErrUnsupported }
func (c *conn) Begin() (driver.Tx, error)                  { return nil, errors.ErrUnsupported }
func (s *stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (s *stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
