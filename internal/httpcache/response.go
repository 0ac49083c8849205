// Package httpcache holds the rules of HTTP caching (RFC 9111 and RFC 5861) and
// the stored form of a response. It does no I/O and keeps no state.
package httpcache

import (
	"maps"
	"net/http"
	"slices"
	"time"
)

// Response is a response as a cache holds it. Once stored it is never changed.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Uncompressed is [http.Response.Uncompressed].
	Uncompressed bool
	// Age is how old it was on arrival.
	Age time.Duration
	// Variant is [Response.VariantOf] the request that it answered.
	Variant string

	// The rest is derived from Status and Header.
	Directives Directives
	// Lifetime is the age up to which its headers make it fresh.
	Lifetime time.Duration
	explicit bool
	vary     []string
}

// perHop are the fields that are never stored (RFC 9111, 3.1).
var perHop = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
	"Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization",
}

// ofSharing are the fields that say who may see a response. They stay even if
// Connection names them, since they are then meant for this very cache.
var ofSharing = []string{"Cache-Control", "Content-Encoding", "Set-Cookie", "Vary"}

// ofBody are the fields that describe the stored bytes, which a 304 therefore
// leaves alone (RFC 9111, 3.2).
var ofBody = []string{
	"Content-Length", "Content-Encoding", "Content-Range", "Content-Md5", "Content-Digest", "Etag",
}

// New makes a response, as yet without a body, from the head of one that has
// just arrived for a request with the given header.
func New(status int, header, request http.Header, now time.Time) *Response {
	r := &Response{Status: status, Header: storedFields(header, now)}
	r.Age = initialAge(r.Header, now)
	r.derive()
	r.Variant = r.VariantOf(request)
	return r
}

// Renewed returns r as updated by the header of a 304 (RFC 9111, 4.3.4).
func (r *Response) Renewed(header, request http.Header, now time.Time) *Response {
	update := storedFields(header, now)
	for _, name := range ofBody {
		delete(update, name)
	}
	merged := maps.Clone(r.Header)
	delete(merged, "Age")
	maps.Copy(merged, update)
	renewed := New(r.Status, merged, request, now)
	renewed.Body, renewed.Uncompressed = r.Body, r.Uncompressed
	return renewed
}

func storedFields(header http.Header, now time.Time) http.Header {
	h := Canonical(header)
	for name := range members(h["Connection"]) {
		if name = http.CanonicalHeaderKey(name); !slices.Contains(ofSharing, name) {
			delete(h, name)
		}
	}
	for _, name := range perHop {
		delete(h, name)
	}
	if _, ok := date(h, "Date"); !ok {
		h.Set("Date", now.UTC().Format(http.TimeFormat))
	}
	return h
}

func (r *Response) derive() {
	if r.Directives = ParseDirectives(r.Header); r.Directives.Private {
		// Only one user's cache may hold it, and these are for shared ones.
		r.Directives.SharedMaxAge, r.Directives.ProxyRevalidate = Seconds{}, false
	}
	r.Lifetime, r.explicit = r.lifetime()
	r.vary = varyNames(r.Header)
}

// Size is about how many bytes r holds.
func (r *Response) Size() int {
	const fixed, perField = 400, 80
	size := fixed + cap(r.Body)
	for name, lines := range r.Header {
		for _, line := range lines {
			size += perField + len(name) + len(line)
		}
	}
	return size
}
