package main

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/seawall/seawall"
)

// handler is an [http.Handler] whose errors become statuses.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch err := h(w, r); {
	case err == nil:
	case errors.Is(err, seawall.ErrNotFound):
		http.NotFound(w, r)
	case errors.Is(err, seawall.ErrRefused): // a guard is sparing an origin
		w.Header().Set("Retry-After", "1")
		http.Error(w, "The shop is busy. Please try again.", http.StatusServiceUnavailable)
	default:
		slog.Error("a request failed", "route", r.Pattern, "error", err)
		http.Error(w, "Something went wrong.", http.StatusInternalServerError)
	}
}

// pathNumber reads an id from the path. It has one spelling, so that a page has
// one entry in the cache, and it is small enough for an integer column.
func pathNumber(r *http.Request, name string) (int, error) {
	text := r.PathValue(name)
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 1_000_000 || strconv.Itoa(n) != text {
		return 0, seawall.ErrNotFound
	}
	return n, nil
}
