package seawallsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync/atomic"
)

// fake is a driver that does what real ones do not do on demand.
type fake struct {
	// answer gives the result sets of a statement, each of one column.
	answer func(ctx context.Context, text string, args []driver.NamedValue) ([][]driver.Value, error)
	commit error
	runs   atomic.Int64
}

func (f *fake) open() *sql.DB                                { return sql.OpenDB(f) }
func (f *fake) Connect(context.Context) (driver.Conn, error) { return fakeConn{f}, nil }
func (f *fake) Driver() driver.Driver                        { return nil }

type fakeConn struct{ *fake }

func (c fakeConn) Prepare(string) (driver.Stmt, error)      { return nil, errors.ErrUnsupported }
func (c fakeConn) Begin() (driver.Tx, error)                { return c, nil }
func (c fakeConn) Commit() error                            { return c.commit }
func (c fakeConn) Rollback() error                          { return nil }
func (c fakeConn) Close() error                             { return nil }
func (c fakeConn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c fakeConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	c.runs.Add(1)
	sets, err := c.answer(ctx, text, args)
	return &fakeRows{ctx: ctx, sets: sets}, err
}

func (c fakeConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	_, err := c.QueryContext(ctx, text, args)
	return driver.RowsAffected(1), err
}

// hang, as a value, makes the row wait for the end of its context.
type hang struct{}

type fakeRows struct {
	ctx  context.Context
	sets [][]driver.Value
	row  int
}

func (r *fakeRows) Columns() []string      { return []string{string(rune('a' + len(r.sets)))} }
func (r *fakeRows) Close() error           { return nil }
func (r *fakeRows) HasNextResultSet() bool { return len(r.sets) > 1 }

func (r *fakeRows) NextResultSet() error {
	if !r.HasNextResultSet() {
		return io.EOF
	}
	r.sets, r.row = r.sets[1:], 0
	return nil
}

func (r *fakeRows) Next(dest []driver.Value) error {
	if r.row == len(r.sets[0]) {
		return io.EOF
	}
	dest[0] = r.sets[0][r.row]
	r.row++
	switch value := dest[0].(type) {
	case hang:
		<-r.ctx.Done()
		return r.ctx.Err()
	case error:
		return value
	}
	return nil
}

// always answers every statement alike.
func always(err error, sets ...[]driver.Value) *fake {
	return &fake{answer: func(context.Context, string, []driver.NamedValue) ([][]driver.Value, error) { return sets, err }}
}

type stateError string

func (e stateError) Error() string    { return "SQLSTATE " + string(e) }
func (e stateError) SQLState() string { return string(e) }
