package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/seawall/seawall/adapters/seawallsql/internal/rowset"
	"github.com/seawall/seawall/modules"
)

// querier is a pool, a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error)
}

// read answers a query that may be cached. It needs no connection of its own.
func (s *statement) read(ctx context.Context, key string) (driver.Rows, error) {
	binding, err := s.route.binding()
	if err != nil {
		return nil, err
	}
	res := binding.Serve(ctx, modules.Call{
		Op: modules.OpGet, Key: key, Arg: s, Load: s,
		RequireFresh: ctx.Value(freshKey{}) != nil,
	})
	if res.Outcome != modules.OutcomeValue {
		return nil, res.Err
	}
	report(ctx, &res)
	return rowsOf(ctx, res.Value), nil
}

// Load runs a read on any of the pool's connections.
func (s *statement) Load(ctx context.Context, call modules.Call) (any, error) {
	value, err := s.fetch(ctx, s.db.pool)
	switch value := value.(type) {
	case *rows:
		modules.AttemptFrom(ctx).NoShare()
		if call.Copy != nil { // nothing will replace it, so it would go on being served as stale
			warnOf(s.db.runtime, call.Binding.Invalidate(ctx, call.Key))
		}
	case *rowset.Result:
		// "Not found" stays a value, so as to keep its columns.
		if r := s.route; r.notFound > 0 && (s.one || r.empty == 0) && !value.HasRows() {
			value.NotFound = true
			modules.AttemptFrom(ctx).FreshFor(r.notFound)
		}
	}
	return value, err
}

// fetch runs a query within an attempt. It returns the whole *rowset.Result if
// that fits, and otherwise *rows, which go on after the attempt has ended.
func (s *statement) fetch(ctx context.Context, q querier) (any, error) {
	r, err := s.open(ctx, q)
	if err != nil {
		return nil, err
	}
	whole, err := r.buffer(int64(s.route.rule.MaxSize))
	switch {
	case err != nil:
	case whole:
		if err = r.Close(); err == nil {
			return r.result, nil
		}
	case r.life.letGo():
		s.db.streamed.Add(1)
		return r, nil
	default:
		err = r.life.explain(context.Canceled)
	}
	r.Close()
	return nil, err
}

// open starts a query, and reads no row yet.
func (s *statement) open(ctx context.Context, q querier) (*rows, error) {
	life := newLifeline(ctx)
	live, err := q.QueryContext(life.ctx, s.text, s.args...)
	if err != nil {
		life.end()
		return nil, life.explain(err)
	}
	r := &rows{result: &rowset.Result{}, live: live, life: life}
	if err := r.beginSet(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// buffer reads ahead until the end, which it reports, or until the result turns
// out too large or impossible to copy.
func (r *rows) buffer(limit int64) (whole bool, err error) {
	for size := int64(0); size <= limit; {
		set := &r.result.Sets[len(r.result.Sets)-1]
		row := make([]driver.Value, len(set.Columns))
		switch found, err := r.scan(row); {
		case err != nil:
			return false, err
		case found:
			set.Rows = append(set.Rows, row)
			n, storable := rowset.Measure(row)
			if size += int64(n); !storable {
				return false, nil
			}
		case r.exhausted:
			return true, nil
		}
	}
	return false, nil
}

// rowsOf gives a caller its own cursor over what fetch returned.
func rowsOf(ctx context.Context, value any) *rows {
	if r, ok := value.(*rows); ok {
		r.life.follow(ctx)
		return r
	}
	return &rows{result: value.(*rowset.Result)}
}
