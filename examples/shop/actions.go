package main

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/seawall/seawall"
)

// buy invalidates nothing itself. The policy gives its UPDATE a tag, which drops
// the item's stock and the page that shows it, in every instance.
func (s *shop) buy(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	switch taken, err := s.db.take(r.Context(), id); {
	case err != nil:
		return err
	case taken:
		backToItem(w, r, id)
	default:
		http.Error(w, "That item is not in stock.", http.StatusConflict)
	}
	return nil
}

const maxCents = 100_000_000

// editPrice is open to all, as it would not be in a real shop.
func (s *shop) editPrice(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	cents, err := strconv.Atoi(r.PostFormValue("cents"))
	if err != nil || cents < 1 || cents > maxCents {
		http.Error(w, fmt.Sprintf("Give the price in whole cents, from 1 to %d.", maxCents), http.StatusBadRequest)
		return nil
	}

	// What is written back must not come from a stale copy.
	o, err := s.offers.Get(r.Context(), id, seawall.RequireFresh())
	if err != nil {
		return err
	}
	o.Cents = cents
	if err := s.offers.Set(r.Context(), id, o); err != nil {
		return err
	}
	backToItem(w, r, id)
	return nil
}

// countView is called by a script in the item's page, because a cached page is
// served without running its handler.
func (s *shop) countView(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	if _, err := s.offers.Get(r.Context(), id); err != nil {
		return err // so that nobody fills the queue with items that do not exist
	}
	// Without Redis this fails, and the view goes uncounted. The count is still of use.
	_ = s.views.Add(r.Context(), id, 1)
	views, err := s.views.Get(r.Context(), id)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, views)
	return nil
}

func backToItem(w http.ResponseWriter, r *http.Request, id int) {
	http.Redirect(w, r, fmt.Sprint("/items/", id), http.StatusSeeOther)
}
