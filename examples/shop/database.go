package main

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/seawall/seawall"
)

// database is plain database/sql, for SQLite and PostgreSQL alike.
type database struct{ db *sql.DB }

// The policy knows these by their names, which are written as sqlc would.
const (
	getStock = `-- name: GetStock :one
		SELECT stock FROM shop_items WHERE id = $1`
	takeStock = `-- name: TakeStock :execrows
		UPDATE shop_items SET stock = stock - 1 WHERE id = $1 AND stock > 0`
)

// stock is nil if it is unknown.
func (d database) stock(ctx context.Context, id int) (units *int, err error) {
	err = d.db.QueryRowContext(ctx, getStock, id).Scan(&units)
	return units, err
}

// take reports whether there was one to take.
func (d database) take(ctx context.Context, id int) (bool, error) {
	return changed(d.db.ExecContext(ctx, takeStock, id))
}

// offer is what a list shows of an item.
type offer struct {
	ID    int
	Title string
	Cents int
}

// offer may return sql.ErrNoRows, which Seawall takes for "not found".
func (d database) offer(ctx context.Context, id int) (o offer, err error) {
	err = d.db.QueryRowContext(ctx, "SELECT id, title, cents FROM shop_items WHERE id = $1", id).
		Scan(&o.ID, &o.Title, &o.Cents)
	return o, err
}

// offers leaves out the ids that it does not find.
func (d database) offers(ctx context.Context, ids []int) (map[int]offer, error) {
	marks, args := make([]string, len(ids)), make([]any, len(ids))
	for i, id := range ids {
		marks[i], args[i] = "$"+strconv.Itoa(i+1), id
	}
	rows, err := d.db.QueryContext(ctx, "SELECT id, title, cents FROM shop_items WHERE id IN ("+strings.Join(marks, ", ")+")", args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := make(map[int]offer, len(ids))
	for rows.Next() {
		var o offer
		if err := rows.Scan(&o.ID, &o.Title, &o.Cents); err != nil {
			return nil, err
		}
		found[o.ID] = o
	}
	return found, rows.Err()
}

func (d database) saveOffer(ctx context.Context, id int, o offer) error {
	_, err := d.db.ExecContext(ctx, "UPDATE shop_items SET title = $2, cents = $3 WHERE id = $1", id, o.Title, o.Cents)
	return err
}

func (d database) views(ctx context.Context, id int) (n int64, err error) {
	err = d.db.QueryRowContext(ctx, "SELECT views FROM shop_items WHERE id = $1", id).Scan(&n)
	return n, err
}

// addViews may be given a batch twice, so it records the batch's ID with its sum.
// A real shop would delete the old IDs now and then.
func (d database) addViews(ctx context.Context, id int, batch seawall.Delta) error {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after the commit
	first, err := changed(tx.ExecContext(ctx, "INSERT INTO shop_view_batches (id) VALUES ($1) ON CONFLICT DO NOTHING", batch.ID))
	if err != nil || !first {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE shop_items SET views = views + $2 WHERE id = $1", id, batch.N); err != nil {
		return err
	}
	return tx.Commit()
}

// changed reports whether a statement affected any row.
func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
