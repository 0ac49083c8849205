package httpcache

import (
	"math"
	"net/http"
	"strings"
)

// Condition makes a request ask for the whole of r unless it is still current,
// in place of any conditions and range of its own. It reports false if r has no
// validator to ask with.
func (r *Response) Condition(request http.Header) bool {
	for _, name := range []string{"If-None-Match", "If-Modified-Since", "If-Range", "Range"} {
		delete(request, name)
	}
	etag, modified := r.Header.Get("Etag"), r.Header.Get("Last-Modified")
	if etag != "" {
		request.Set("If-None-Match", etag)
	}
	if modified != "" {
		request.Set("If-Modified-Since", modified)
	}
	return etag != "" || modified != ""
}

// NotModified reports whether a GET or HEAD already has the representation with
// the given header (RFC 9110, 13.2.2).
func NotModified(request, response http.Header) bool {
	if tags := request["If-None-Match"]; tags != nil {
		etag := strings.TrimPrefix(response.Get("Etag"), "W/")
		for tag := range members(tags) {
			if tag == "*" || etag != "" && strings.TrimPrefix(tag, "W/") == etag {
				return true
			}
		}
		return false
	}
	if request["If-Modified-Since"] == nil {
		return false
	}
	since, ok := date(request, "If-Modified-Since")
	modified, known := date(response, "Last-Modified")
	if !known {
		modified, known = date(response, "Date") // RFC 9111, 4.3.2
	}
	return ok && known && !modified.After(since)
}

// Range returns the part of r's body, from start up to end, that a GET asks
// for. It is empty if the body has no such part. Where ok is false the whole
// response is the answer, as RFC 9110, 14.2 always allows: there is no range,
// or several, or If-Range does not hold.
func (r *Response) Range(request http.Header) (start, end int, ok bool) {
	lines := request["Range"]
	if len(lines) != 1 || r.Status != http.StatusOK || len(r.Body) == 0 || !r.sameAs(request.Get("If-Range")) {
		return 0, 0, false
	}
	unit, spec, _ := strings.Cut(lines[0], "=")
	from, to, dashed := strings.Cut(strings.TrimSpace(spec), "-")
	first, hasFirst := number(from, math.MaxInt64)
	last, hasLast := number(to, math.MaxInt64)
	size := int64(len(r.Body))
	switch {
	case !dashed || !strings.EqualFold(unit, "bytes"):
	case from == "" && hasLast:
		return int(max(size-last, 0)), int(size), true
	case hasFirst && to == "":
		return int(min(first, size)), int(size), true
	case hasFirst && hasLast && first <= last:
		return int(min(first, size)), int(min(last, size-1) + 1), true
	}
	return 0, 0, false
}

// sameAs evaluates If-Range, which takes only a strong validator.
func (r *Response) sameAs(validator string) bool {
	if validator == "" {
		return true
	}
	if strings.HasPrefix(validator, `"`) {
		return validator == r.Header.Get("Etag")
	}
	modified, ok := date(r.Header, "Last-Modified")
	sent, _ := date(r.Header, "Date")
	return ok && validator == r.Header.Get("Last-Modified") && sent.After(modified)
}
