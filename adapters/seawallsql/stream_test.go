package seawallsql_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall/modules"
)

const (
	streamPolicy = `
endpoint "big" {
  sql { max_size = 100 }
  ttl { fresh = "1h" }
  timeout { after = "5s" }
}`
	big = "/* seawall: big */ SELECT"
)

// slowly answers after a second.
func slowly(values ...driver.Value) *fake {
	return &fake{answer: func(context.Context, string, []driver.NamedValue) ([][]driver.Value, error) {
		time.Sleep(time.Second)
		return [][]driver.Value{values}, nil
	}}
}

func TestLargeResultStreamsToEachCallerPastTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := wrap(t, slowly("a", "b", "c", "d").open(), streamPolicy)
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() {
				rows, err := f.db.Query(big)
				time.Sleep(time.Minute)
				if got, err := spell(rows, err); got != "a, b, c, d" || err != nil {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
		callers.Wait()
		f.expect("a, b, c, d", f.db, big)
		f.expectCalls("big", 6)
		f.expectPoolIdle()
	})
}

func TestStreamEndsWithItsCaller(t *testing.T) {
	// The caller's time is up before the first row, or in the middle of the stream.
	for _, patience := range []time.Duration{time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			f := wrap(t, slowly("a", "b", "c", hang{}).open(), streamPolicy)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			start := time.Now()
			_, err := spell(f.db.QueryContext(ctx, big))
			if took := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || took != patience {
				t.Errorf("got %v after %v", err, took)
			}
			f.expectPoolIdle()
		})
	}
}

func TestTimeoutCoversTheRowsUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := wrap(t, slowly("a", hang{}).open(), streamPolicy)
		if _, err := spell(f.db.Query(big)); !errors.Is(err, modules.ErrTimeout) || f.load("big").Failures != 1 {
			t.Errorf("got %v, with %+v", err, f.load("big"))
		}
		f.expectPoolIdle()
	})
}

func TestStreamingWriteInvalidatesOnceItHasFinished(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy+`
endpoint "shout" {
  sql { max_size = 0 }
  tags { invalidate = ["product:1"] }
}`)
	rows, err := f.db.Query("/* seawall: shout */ UPDATE products SET name = upper(name) RETURNING id")
	check(t, err)
	f.expect("anchor", f.db, getName, 1) // SQLite commits when the rows are closed
	check(t, rows.Close())
	f.expect("ANCHOR", f.db, getName, 1)
}

func TestResultThatOutgrowsTheLimitEndsItsStaleCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := strings.Repeat("x", 2<<20)
		database := &fake{}
		database.answer = func(context.Context, string, []driver.NamedValue) ([][]driver.Value, error) {
			if database.runs.Load() == 1 {
				return [][]driver.Value{{"small"}}, nil
			}
			return [][]driver.Value{{large}}, nil
		}
		f := wrap(t, database.open(), `
			endpoint "all" {
				ttl { fresh = "1m" }
				stale {
					keep  = "1h"
					serve = "at_once"
				}
			}`)
		const all = "/* seawall: all */ SELECT a"
		f.expect("small", f.db, all)
		time.Sleep(2 * time.Minute)
		f.expect("small", f.db, all)
		synctest.Wait()
		if got, err := spell(f.db.QueryContext(t.Context(), all)); got != large || err != nil {
			t.Errorf("got %.20q, %v; want the large result", got, err)
		}
		f.expectPoolIdle()
	})
}
