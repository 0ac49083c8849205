package httpcache_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/seawall/seawall/internal/httpcache"
	"github.com/seawall/seawall/modules"
)

const longest = 1 << 31 * time.Second

var seedFields = []string{
	"",
	`Cache-Control: max-age=60, s-maxage="5", stale-if-error=99999999999999999999|Age: 7, 8`,
	`Cache-Control: no-cache="a, b", x="\", stale-while-revalidate=5|Connection: a, vary|Vary: a`,
	"Expires: Fri, 31 Dec 9999 23:59:59 GMT|Date: Mon, 01 Jan 0001 00:00:00 GMT",
	`Last-Modified: Sunday, 06-Nov-94 08:49:37 GMT|Date: Sun Nov  6 08:49:37 2094|Etag: W/"1"`,
	"Retry-After: Fri, 31 Dec 2100 23:59:59 GMT|Content-Encoding: gzip|Vary: Accept-Language",
	"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1893499260",
}

// verbatim is header with the names as they are spelled, and "Name" for a name
// without lines.
func verbatim(fields string) http.Header {
	h := http.Header{}
	for field := range strings.SplitSeq(fields, "|") {
		if name, value, ok := strings.Cut(field, ": "); ok {
			h[name] = append(h[name], value)
		} else if h[name] == nil {
			h[name] = nil
		}
	}
	return h
}

func FuzzResponseHeaders(f *testing.F) {
	for _, fields := range seedFields {
		f.Add(fields, "Cache-Control: max-stale, min-fresh=1|A: 1")
	}
	f.Fuzz(func(t *testing.T, fields, requestFields string) {
		request := header(requestFields)
		r := httpcache.New(http.StatusOK, header(fields), request, noon)
		for name, d := range map[string]time.Duration{
			"age": r.Age, "lifetime": r.Lifetime, "delay": httpcache.RetryAfter(header(fields), noon),
		} {
			if d < 0 || d > longest {
				t.Errorf("the %s is %v", name, d)
			}
		}
		if !r.Suits(request) {
			t.Error("the response does not suit its own request")
		}
		wants := httpcache.ParseDirectives(request)
		if use := r.Use(r.Lifetime, &wants, modules.UseFresh); use == modules.UseFresh && !wants.MaxStale.Set {
			t.Error("the response is fresh at the end of its lifetime")
		}
		if r.Directives.NoCache && r.Use(r.Age, &wants, modules.UseFresh) != modules.UseNever {
			t.Error("no-cache was overruled")
		}
		if renewed := r.Renewed(http.Header{}, request, noon); renewed.Directives != r.Directives || !renewed.Suits(request) {
			t.Errorf("an empty 304 turned %+v into %+v", r, renewed)
		}
	})
}

// Whatever else a response says, and however badly, it cannot hide that it is
// not for sharing.
func FuzzRestrictionsSurviveJunk(f *testing.F) {
	for _, fields := range seedFields {
		f.Add(fields, `max-age=60, x="a, b"`)
	}
	f.Add("Connection: cache-control, set-cookie, vary", `x="unclosed`)
	f.Fuzz(func(t *testing.T, fields, junk string) {
		with := func(name, value string) *httpcache.Response {
			h := header(fields)
			h[name] = append(h[name], value)
			return httpcache.New(http.StatusOK, h, nil, noon)
		}
		for _, line := range []string{junk + ", private", "private, " + junk, "private;" + junk, "private " + junk} {
			if !with("cache-control", line).Directives.Private {
				t.Errorf("%q is not private", line)
			}
		}
		if !with("vary", junk+", *").Personal() || !with("set-cookie", junk).Personal() {
			t.Error("the response is not personal")
		}
	})
}

func FuzzConditionsAndRanges(f *testing.F) {
	for _, fields := range []string{
		"Range: bytes=2-5", "Range: bytes=-0", "Range: bytes=9223372036854775807-99999999999999999999",
		`Range: bytes=3-|If-Range: "1"`, `If-None-Match: "a,b", W/"1"`, "If-Modified-Since: Tue, 01 Jan 2030 12:00:00 GMT",
	} {
		f.Add(fields, `Etag: "1"`)
	}
	f.Fuzz(func(t *testing.T, requestFields, fields string) {
		r, request := response(fields), header(requestFields)
		if start, end, ok := r.Range(request); ok && (start < 0 || start > end || end > len(r.Body)) {
			t.Errorf("the range is from %d to %d", start, end)
		}
		if httpcache.NotModified(request, r.Header) && request["If-None-Match"] == nil && request["If-Modified-Since"] == nil {
			t.Error("a request without conditions gets a 304")
		}
	})
}

func FuzzAResponseSurvivesTheStore(f *testing.F) {
	for _, fields := range append(seedFields, "Content-Type|ETag: x") {
		f.Add(uint16(0), fields, []byte("body"))
	}
	f.Fuzz(func(t *testing.T, status uint16, fields string, body []byte) {
		r := httpcache.New(200+int(status)%800, verbatim(fields), header("A: 1"), noon)
		r.Body, r.Uncompressed = append([]byte{}, body...), status%2 == 1
		survivesTheStore(t, r)
	})
}

func FuzzDecode(f *testing.F) {
	for _, fields := range seedFields {
		f.Add(response(fields).Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := httpcache.Decode(data)
		if err != nil {
			return
		}
		if r.Status < 200 || r.Status > 999 || r.Age < 0 || r.Age > longest {
			t.Errorf("decoded %+v", r)
		}
		survivesTheStore(t, r)
	})
}
