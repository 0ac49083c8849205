package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

type tx struct {
	conn *conn
	real *sql.Tx
	life *lifeline
}

// BeginTx passes the guards for other queries, if there are any. Commit and
// Rollback never do: refusing them would only keep locks held.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin := &statement{db: c.db, route: c.db.table().others}
	t, _, err := guard(ctx, c, begin, false, func(ctx context.Context) (*tx, error) {
		life := newLifeline(ctx)
		begun, err := c.session.BeginTx(life.ctx, &sql.TxOptions{
			Isolation: sql.IsolationLevel(options.Isolation), ReadOnly: options.ReadOnly,
		})
		if err == nil && !life.letGo() {
			err = context.Canceled // and package sql rolls back
		}
		if err != nil {
			life.end()
			return nil, life.explain(err)
		}
		return &tx{conn: c, real: begun, life: life}, nil
	})
	if err != nil {
		return final[driver.Tx](nil, err)
	}
	t.life.follow(ctx)
	c.tx = t
	return t, nil
}

// Commit invalidates even after an error, which may have come after the commit.
func (t *tx) Commit() error {
	err := t.end(t.real.Commit())
	t.conn.uncommitted.apply(t.conn.db.runtime)
	return err
}

func (t *tx) Rollback() error {
	t.conn.uncommitted = nil
	return t.end(t.real.Rollback())
}

func (t *tx) end(err error) error {
	t.life.end()
	t.conn.tx, t.conn.begun = nil, false
	return t.life.explain(err)
}

// inherit lets a statement see the values of its transaction's context, such as
// the partition, where its own context has none. The transaction may be nil.
func (t *tx) inherit(ctx context.Context) context.Context {
	if t == nil {
		return ctx
	}
	return inheriting{ctx, context.WithoutCancel(t.life.holder)}
}

type inheriting struct {
	context.Context
	from context.Context
}

func (c inheriting) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.from.Value(key)
}
