package standin

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"
)

const schema = `
CREATE TABLE IF NOT EXISTS shop_items (
	id    integer PRIMARY KEY,
	title text    NOT NULL,
	cents integer NOT NULL,
	stock integer NOT NULL,
	views bigint  NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS shop_view_batches (id text PRIMARY KEY)`

// Database is a pool whose database has the shop's tables.
type Database struct {
	*sql.DB
	dir string // of a SQLite file
}

// OpenDatabase opens PostgreSQL at url or, if that is empty, a temporary SQLite
// file. It adds the tables and the items that are missing.
func OpenDatabase(ctx context.Context, url string) (*Database, error) {
	d, driver, connections := &Database{}, "pgx", 16
	var err error
	if url == "" {
		if d.dir, err = os.MkdirTemp("", "seawall-shop-"); err != nil {
			return nil, err
		}
		// With one connection, SQLite is never busy.
		driver, url, connections = "sqlite", filepath.Join(d.dir, "shop.db")+"?_pragma=synchronous(off)", 1
	}
	if d.DB, err = sql.Open(driver, url); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.dir))
	}
	d.SetMaxOpenConns(connections)
	d.SetMaxIdleConns(connections)
	if err := d.fill(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the database: %w", err), d.Close())
	}
	return d, nil
}

func (d *Database) fill(ctx context.Context) error {
	tx, err := d.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after the commit
	if _, err := tx.ExecContext(ctx, schema); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO shop_items (id, title, cents, stock) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
	if err != nil {
		return err
	}
	for id := 1; id <= Items; id++ {
		if _, err := insert.ExecContext(ctx, id, title(id), 499+id*37%200*100, 1+id%25); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Close closes the pool, and removes a SQLite file.
func (d *Database) Close() error { return errors.Join(d.DB.Close(), os.RemoveAll(d.dir)) }
