package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallsql"
)

const shelfSize = 20

// featured are the items on the front page.
var featured = []int{1, 14, 27, 40, 53, 66}

// featuredOffers is what the policy's warm block loads at the start.
func (s *shop) featuredOffers(ctx context.Context) (map[int]offer, error) {
	return s.db.offers(ctx, featured)
}

type listView struct {
	Title  string
	Offers []offer
	// Next is the shelf to go on to.
	Next int
}

func (s *shop) frontPage(w http.ResponseWriter, r *http.Request) error {
	return s.list(w, r, listView{Title: "Featured", Next: 1}, featured)
}

func (s *shop) shelfPage(w http.ResponseWriter, r *http.Request) error {
	n, err := pathNumber(r, "n")
	if err != nil {
		return err
	}
	ids := make([]int, shelfSize)
	for i := range ids {
		ids[i] = (n-1)*shelfSize + i + 1
	}
	return s.list(w, r, listView{Title: fmt.Sprint("Shelf ", n), Next: n + 1}, ids)
}

// list costs one trip to Redis and one query at most, however many items it has.
func (s *shop) list(w http.ResponseWriter, r *http.Request, view listView, ids []int) error {
	offers, err := s.offers.GetMany(r.Context(), ids)
	if len(offers) == 0 && err != nil {
		return err
	}
	// After a partial failure the page shows what there is, and is not cached.
	for _, id := range ids {
		if o, ok := offers[id]; ok {
			view.Offers = append(view.Offers, o)
		}
	}
	if len(view.Offers) == 0 {
		return seawall.ErrNotFound
	}
	return render(w, "list", view)
}

type itemView struct {
	Offer   offer
	Product product
	Stock   *int
	// Stale and Partial tell the visitor of a degraded part.
	Stale, Partial bool
}

// itemPage has three parts, each of which can say what kind of answer it is. A
// page with a degraded part is not cached.
func (s *shop) itemPage(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	o, offerInfo, err := s.offers.Fetch(r.Context(), id)
	if err != nil {
		return err
	}
	p, err := s.catalog.product(r.Context(), id)
	if err != nil {
		return err
	}
	ctx, stockInfo := seawallsql.Observe(r.Context())
	stock, err := s.db.stock(ctx, id)
	if err != nil {
		return err
	}
	return render(w, "item", itemView{
		Offer: o, Product: p, Stock: stock,
		Stale:   offerInfo.Stale || p.Stale || stockInfo().Stale,
		Partial: p.Default || stock == nil,
	})
}

//go:embed pages.html
var pagesHTML string

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"dollars": func(cents int) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) },
}).Parse(pagesHTML))

// render writes a whole page or nothing.
func render(w http.ResponseWriter, name string, view any) error {
	var page bytes.Buffer
	if err := pages.ExecuteTemplate(&page, name, view); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache") // browsers ask again, and mostly get a 304
	_, _ = page.WriteTo(w)                      // the visitor may have left
	return nil
}
