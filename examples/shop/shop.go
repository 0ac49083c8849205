package main

import (
	"database/sql"
	"net/http"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallhttp"
	"github.com/seawall/seawall/adapters/seawallsql"
)

// shop reads products from a catalog over HTTP, and prices and stock from SQL.
// It has no lifetime, limit or retry of its own: those are in the policy.
type shop struct {
	catalog catalog
	db      database
	offers  *seawall.Endpoint[int, offer]
	views   *seawall.Counter[int]
}

// newShop joins the shop to the policy, and returns its routes.
func newShop(client *seawall.Client, pool *sql.DB, catalogURL string) (http.Handler, error) {
	s := &shop{
		// An ordinary HTTP client and an ordinary *sql.DB, each wrapped once.
		catalog: catalog{catalogURL, &http.Client{Transport: seawallhttp.Transport(client, nil)}},
		db:      database{seawallsql.Wrap(client, pool)},
	}

	// Any function can be an endpoint. With a batch loader, GetMany is one query.
	var err error
	s.offers, err = seawall.Bind(client, "offer", s.db.offer,
		seawall.WithBatch(s.db.offers),
		seawall.WithSave(s.db.saveOffer),
		seawall.WithWarmValues(s.featuredOffers))
	if err != nil {
		return nil, err
	}
	if s.views, err = seawall.BindCounter(client, "views", s.db.views, s.db.addViews); err != nil {
		return nil, err
	}

	cached := func(page handler) http.Handler { return seawallhttp.Handler(client, page) }
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", cached(s.frontPage))
	mux.Handle("GET /shelves/{n}", cached(s.shelfPage))
	mux.Handle("GET /items/{id}", cached(s.itemPage))
	mux.Handle("POST /items/{id}/buy", handler(s.buy))
	mux.Handle("POST /items/{id}/price", handler(s.editPrice))
	mux.Handle("POST /items/{id}/views", handler(s.countView))
	return http.NewCrossOriginProtection().Handler(mux), nil
}
