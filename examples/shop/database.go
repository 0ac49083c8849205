package main

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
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
	result, err := d.db.ExecContext(ctx, takeStock, id)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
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
