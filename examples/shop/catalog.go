package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/seawall/seawall"
)

// catalog is the client of a service that describes products.
type catalog struct {
	url  string
	http *http.Client
}

type product struct {
	Name        string `json:"name"`
	Description string `json:"description"`

	// Stale marks an old copy, and Default the policy's fallback.
	Stale, Default bool `json:"-"`
}

// product is plain net/http. The policy knows the request by its path.
func (c catalog) product(ctx context.Context, id int) (product, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/products/%d", c.url, id), nil)
	if err != nil {
		return product{}, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return product{}, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return product{}, seawall.ErrNotFound
	default:
		return product{}, fmt.Errorf("product %d: the catalog answered %s", id, resp.Status)
	}

	status := strings.Join(resp.Header.Values("Cache-Status"), ",")
	p := product{Stale: strings.Contains(status, "detail=stale"), Default: strings.Contains(status, "detail=fallback")}
	err = json.NewDecoder(resp.Body).Decode(&p)
	return p, err
}
