package seawallsql_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallsql"
)

// openShop returns a database with one product.
func openShop() *sql.DB {
	pool, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		panic(err)
	}
	pool.SetMaxOpenConns(1) // each connection would get a memory of its own
	if _, err := pool.Exec(`
		CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL);
		INSERT INTO products VALUES (1, 'anchor')`); err != nil {
		panic(err)
	}
	return pool
}

// Queries as sqlc writes them find their endpoints by name. The read is cached
// until the write invalidates its tag.
func ExampleWrap() {
	client, err := seawall.New("policy.hcl", []byte(`
		endpoint "product" {
		  sql { name = "GetProduct" }
		  ttl { fresh = "5m" }
		  tags { add = ["product:{1}"] }
		}

		endpoint "rename" {
		  sql { name = "RenameProduct" }
		  tags { invalidate = ["product:{1}"] }
		}`))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	db := seawallsql.Wrap(client, openShop())
	defer db.Close()

	const (
		getProduct    = "-- name: GetProduct :one\nSELECT name FROM products WHERE id = $1"
		renameProduct = "-- name: RenameProduct :exec\nUPDATE products SET name = $2 WHERE id = $1"
	)
	show := func() {
		ctx, answer := seawallsql.Observe(context.Background())
		var name string
		if err := db.QueryRowContext(ctx, getProduct, 1).Scan(&name); err != nil {
			panic(err)
		}
		fmt.Println(name, "from", answer().Source)
	}

	show()
	show()
	if _, err := db.Exec(renameProduct, 1, "buoy"); err != nil {
		panic(err)
	}
	show()
	// Output:
	// anchor from origin
	// anchor from memory
	// buoy from origin
}

// Where a query builder writes the text, the context names the endpoint.
func ExampleWithEndpoint() {
	client, err := seawall.New("policy.hcl", []byte(`
		endpoint "count" {
		  ttl { fresh = "1m" }
		}`))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	db := seawallsql.Wrap(client, openShop())
	defer db.Close()

	ctx := seawallsql.WithEndpoint(context.Background(), "count")
	var n int
	for range 100 {
		if err := db.QueryRowContext(ctx, "SELECT count(*) FROM products").Scan(&n); err != nil {
			panic(err)
		}
	}
	fmt.Println(n, "product,", client.Stats().Endpoints[0].Load.Calls, "query")
	// Output: 1 product, 1 query
}

// With the database gone, a caller can learn that its rows are a stand-in, or
// refuse them.
func ExampleObserve() {
	client, err := seawall.New("policy.hcl", []byte(`
		endpoint "product" {
		  ttl { fresh = "5m" }
		  fallback { value = [["Unavailable"]] }
		}`), seawall.WithLogger(nil))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	pool := openShop()
	db := seawallsql.Wrap(client, pool)
	defer db.Close()
	pool.Close()

	const query = "SELECT /* seawall: product */ name FROM products WHERE id = $1"
	var name string

	ctx, answer := seawallsql.Observe(context.Background())
	err = db.QueryRowContext(ctx, query, 1).Scan(&name)
	fmt.Println(name, err)
	fmt.Println(answer().Source, "because", answer().Cause)

	fmt.Println(db.QueryRowContext(seawallsql.RequireFresh(ctx), query, 1).Scan(&name))
	// Output:
	// Unavailable <nil>
	// fallback because sql: database is closed
	// sql: database is closed
}

// A loader on a driver's own API, such as a pgx pool, borrows the classifier. A
// mistake in a statement is then not held against the database.
func ExampleClassify() {
	client, err := seawall.New("policy.hcl", []byte(`
		origin "db" {
		  breaker {}
		}

		endpoint "product" { origin = "db" }`), seawall.WithClassifier("db", seawallsql.Classify))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	pool := openShop()
	defer pool.Close()

	err = client.Do(context.Background(), "product", func(ctx context.Context) error {
		_, err := pool.ExecContext(ctx, "INSERT INTO products VALUES (1, 'twin')")
		return err
	})
	fmt.Println(seawallsql.Classify(err), "error,", client.Stats().Origins[0].Load.Failures, "failures")
	// Output: permanent error, 0 failures
}
