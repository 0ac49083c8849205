package seawallsql_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallsql"
)

func TestQueryPicksItsEndpoint(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy)
	const plain = "SELECT name FROM products WHERE id = $1"
	ask := func(cached, direct string) {
		f.expect(cached, f.db, getName, 1)
		f.expect(cached, f.db, plain+" /* seawall: any */", 1)
		f.expectIn(seawallsql.WithEndpoint(t.Context(), "any"), cached, f.db, plain, 1)
		f.expect(direct, f.db, plain, 1)
		f.expect(direct, f.db, "-- name: Unlisted :one\n"+plain, 1)
	}
	ask("anchor", "anchor")
	f.exec(f.raw, rename, 1, "axe")
	ask("anchor", "axe")
	f.expectCalls("name", 1)
	f.expectCalls("any", 2)
	if n := f.client.Stats().Counters["sql_unmatched"]; n != 4 {
		t.Errorf("%d statements were unmatched, want 4", n)
	}
}

func TestUnknownEndpointIsAnError(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy)
	_, byComment := f.db.Exec("/* seawall: typo */ DELETE FROM products")
	_, byContext := spell(f.db.QueryContext(seawallsql.WithEndpoint(t.Context(), "typo"), getName, 1))
	for _, err := range []error{byComment, byContext} {
		if err == nil || !strings.Contains(err.Error(), `endpoint "typo"`) {
			t.Errorf("got %v", err)
		}
	}
	f.expect("2", f.db, "SELECT count(*) FROM products")
}

func TestPreparedStatementFollowsAReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.hcl")
	check(t, os.WriteFile(path, []byte(`endpoint "other" {}`), 0o600))
	client, err := seawall.Open(path)
	check(t, err)
	defer client.Close()
	source := always(nil, []driver.Value{"anchor"})
	db := seawallsql.Wrap(client, source.open())
	defer db.Close()
	stmt, err := db.Prepare(getName)
	check(t, err)

	for _, step := range []struct {
		policy string
		runs   int64
	}{{`endpoint "other" {}`, 2}, {shopPolicy, 1}, {`endpoint "other" {}`, 2}} {
		check(t, os.WriteFile(path, []byte(step.policy), 0o600))
		check(t, client.Reload())
		for range 2 {
			check(t, stmt.QueryRow(1).Scan(new(string)))
		}
		if runs := source.runs.Swap(0); runs != step.runs {
			t.Fatalf("%d runs, want %d under %s", runs, step.runs, step.policy)
		}
	}
}

func TestPromise9AReloadWithAFallbackThatIsNotRowsIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.hcl")
	check(t, os.WriteFile(path, nil, 0o600))
	client, err := seawall.Open(path)
	check(t, err)
	defer client.Close()
	defer seawallsql.Wrap(client, always(nil, nil).open()).Close()

	check(t, os.WriteFile(path, []byte(`endpoint "name" {
  sql { name = "GetName" }
  fallback { value = [[1], [1, 2]] }
}`), 0o600))
	if err := client.Reload(); err == nil || !strings.Contains(err.Error(), "row 2") {
		t.Errorf("got %v", err)
	}
}

func TestNamedDatabasesStayApart(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy+`
endpoint "south" {
  sql {
    name     = "GetName"
    database = "south"
  }
}`, seawallsql.WithName("north"))
	other := openSQLite(t)
	f.exec(other, rename, 1, "axe")
	f.expect("anchor", f.db, getName, 1)
	for _, name := range []string{"east", "south"} {
		db := seawallsql.Wrap(f.client, other, seawallsql.WithName(name))
		defer db.Close()
		f.expect("axe", db, getName, 1)
	}
	f.expectCalls("name", 2)
	f.expectCalls("south", 1)
}

func TestOtherQueriesPassTheOriginsGuards(t *testing.T) {
	source := always(stateError("08006"))
	f := wrap(t, source.open(), `
origin "db" {
  sql { other_queries = true }
  retry { max_attempts = 3 }
  breaker {
    min_calls = 2
    open_for  = "1h"
  }
}`)
	for range 2 {
		if _, err := spell(f.db.Query("SELECT place_order()")); !errors.Is(err, stateError("08006")) {
			t.Fatalf("got %v", err)
		}
	}
	_, execErr := f.db.Exec("DELETE FROM products")
	_, beginErr := f.db.Begin()
	if !errors.Is(execErr, seawall.ErrRefused) || !errors.Is(beginErr, seawall.ErrRefused) || source.runs.Load() != 2 {
		t.Errorf("after %d runs: %v; %v", source.runs.Load(), execErr, beginErr)
	}
	check(t, f.db.Ping())
}

func TestKindSettlesWhatTheTextCannot(t *testing.T) {
	for _, c := range []struct {
		kind, text string
		runs       int64
	}{
		{"auto", "CALL report()", 2},
		{"read", "CALL report()", 1},
		{"read", "DELETE FROM t RETURNING id", 2},
		{"write", "SELECT place_order()", 2},
	} {
		source := always(nil, []driver.Value{"x"})
		f := wrap(t, source.open(), "endpoint \"e\" {\n ttl { fresh = \"1h\" }\n sql { kind = \""+c.kind+"\" }\n}")
		f.expect("x", f.db, "/* seawall: e */"+c.text)
		f.expect("x", f.db, "/* seawall: e */"+c.text)
		if runs := source.runs.Load(); runs != c.runs {
			t.Errorf("%+v: ran %d times", c, runs)
		}
	}
}

func TestTagsAgreeHoweverTheArgumentIsGiven(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy)
	const named = "-- name: GetName :one\nSELECT name FROM products WHERE id = :id"
	for i, id := range []any{1, "1", new(int8(1)), sql.NullInt64{Int64: 1, Valid: true}} {
		name := strings.Repeat("a", i+1)
		f.exec(f.db, rename, id, name)
		f.expect(name, f.db, getName, 1)
		f.expect(name, f.db, named, sql.Named("id", 1))
		f.expect("buoy", f.db, getName, 2)
	}
	f.expectCalls("name", 4*2+1)
}

func TestClosingTheWrapperClosesTheDatabase(t *testing.T) {
	f := wrap(t, openSQLite(t), shopPolicy)
	if f.db.Driver() != f.raw.Driver() {
		t.Errorf("the driver is %T", f.db.Driver())
	}
	check(t, f.db.Close())
	if f.raw.Ping() == nil {
		t.Error("the database is still open")
	}
}
