package httpcache_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/seawall/seawall/internal/httpcache"
	"github.com/seawall/seawall/modules"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// header parses "Name: value" fields, separated by "|".
func header(fields string) http.Header {
	h := http.Header{}
	for field := range strings.SplitSeq(fields, "|") {
		if name, value, ok := strings.Cut(field, ": "); ok {
			h.Add(name, value)
		}
	}
	return h
}

func response(fields string) *httpcache.Response {
	r := httpcache.New(http.StatusOK, header(fields), nil, noon)
	r.Body = []byte("0123456789")
	return r
}

func TestFreshnessOnArrival(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"":                                       0,
		"Cache-Control: MAX-AGE=60":              time.Minute,
		`Cache-Control: max-age="60", max-age=1`: time.Minute,
		`Cache-Control: x="a, max-age=9", max-age=60`:                      time.Minute,
		"Cache-Control: max-age=1|Cache-Control: s-maxage=60":              time.Minute,
		"Cache-Control: max-age=60, no-cache":                              0,
		"Cache-Control: max-age=-1|Expires: Tue, 01 Jan 2030 13:00:00 GMT": 0,
		"Cache-Control: max-age=99999999999999999999":                      1 << 31 * time.Second,
		"Cache-Control: max-age=60|Age: 20, 50":                            40 * time.Second,
		"Cache-Control: max-age=60|Age: old":                               time.Minute,
		"Cache-Control: max-age=60|Date: Tue, 01 Jan 2030 11:59:50 GMT":    50 * time.Second,
		"Expires: tue, 01 jan 2030 13:00:00 gmt":                           time.Hour,
		"Expires: Tuesday, 01-Jan-30 13:00:00 PST":                         0,
		"Expires: 0|Last-Modified: Tue, 01 Jan 2030 02:00:00 GMT":          0,
		"Last-Modified: Tue, 01 Jan 2030 02:00:00 GMT":                     time.Hour,
	} {
		if r := response(fields); r.Lifetime-r.Age != want {
			t.Errorf("%s: fresh for %v, want %v", fields, r.Lifetime-r.Age, want)
		}
	}
}

func TestWhatACopyIsGoodFor(t *testing.T) {
	for _, c := range []struct {
		response, request string
		age               time.Duration
		want              modules.Use
	}{
		{"max-age=10", "", 9, modules.UseFresh},
		{"max-age=10", "", 10, modules.UseStale},
		{"max-age=10", "no-cache", 1, modules.UseNever},
		{"max-age=10", "max-age=5", 6, modules.UseNever},
		{"max-age=10", "min-fresh=5", 6, modules.UseNever},
		{"max-age=10", "max-stale", 99, modules.UseFresh},
		{"max-age=10", "max-stale=5", 16, modules.UseNever},
		{"max-age=10, must-revalidate", "max-stale", 11, modules.UseNever},
		{"s-maxage=10", "", 11, modules.UseNever},
		{"private, max-age=10, s-maxage=60, proxy-revalidate", "", 11, modules.UseStale},
		{"max-age=10; no-cache", "", 11, modules.UseNever},
		{"s-maxage=10, stale-while-revalidate=5", "", 14, modules.UseAtOnce},
		{"max-age=10, stale-while-revalidate=5", "", 16, modules.UseStale},
		{"max-age=10, stale-if-error=5", "", 14, modules.UseStale},
		{"max-age=10, stale-if-error=5", "", 16, modules.UseNever},
		{"max-age=10, stale-if-error=5", "stale-if-error=9", 16, modules.UseStale},
	} {
		request := httpcache.ParseDirectives(header("Cache-Control: " + c.request))
		if got := response("Cache-Control: "+c.response).Use(c.age*time.Second, &request, modules.UseFresh); got != c.want { //nolint:durationcheck // the table counts seconds
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestVariants(t *testing.T) {
	for _, c := range []struct {
		response, first, second string
		want                    bool
	}{
		{"", "A: 1", "A: 2", true},
		{"Vary: a", "A: 1", "A: 2", false},
		{"Vary: a", "A: ", "", false},
		{"Vary: a, b", "A: 1", "B: 1", false},
		{"Vary: a", "A: 1|A: 2", "A: 1, 2|B: 3", true},
		{"Vary: Accept-Language", "Accept-Language: en, DE", "Accept-Language: en,de", true},
		{"Content-Encoding: gzip", "Accept-Encoding: gzip", "", false},
	} {
		r := httpcache.New(http.StatusOK, header(c.response), header(c.first), noon)
		if r.Suits(header(c.second)) != c.want || !r.Suits(header(c.first)) {
			t.Errorf("%+v does not hold", c)
		}
	}
	if response("Vary: X-Tenant").Suits(http.Header{"x-tenant": {"a"}}) {
		t.Error("a field in lower case was overlooked")
	}
}

func TestA304UpdatesAllButWhatDescribesTheBody(t *testing.T) {
	old := response(`Etag: "1"|Content-Length: 10|Age: 50|A: old|B: old`)
	r := old.Renewed(header("Content-Length: 0|A: new|Connection: B|B: hop"), nil, noon.Add(time.Hour))
	want := header(`Etag: "1"|Content-Length: 10|A: new|B: old|Date: Tue, 01 Jan 2030 13:00:00 GMT`)
	if !reflect.DeepEqual(r.Header, want) || r.Age != 0 || len(r.Body) != 10 || old.Header.Get("A") != "old" {
		t.Errorf("got %+v from %+v", r, old)
	}
}

func TestRanges(t *testing.T) {
	r := response(`Etag: "1"`)
	for fields, want := range map[string]string{
		"Range: bytes=2-4": "234", "Range: bytes=8-": "89", "Range: bytes=-3": "789", "Range: bytes=8-99": "89",
		"Range: bytes=10-": "", "Range: bytes=-0": "", `Range: bytes=0-0|If-Range: "1"`: "0",
		"Range: bytes=4-2": "whole", "Range: bytes=0-1,3-4": "whole", "Range: items=0-1": "whole",
		`Range: bytes=0-0|If-Range: "2"`: "whole", `Range: bytes=0-0|If-Range: W/"1"`: "whole",
	} {
		got := "whole"
		if start, end, ok := r.Range(header(fields)); ok {
			got = string(r.Body[start:end])
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"Retry-After: 7":    7 * time.Second,
		"Retry-After: soon": 0,
		"Retry-After: Tue, 01 Jan 2030 12:01:00 GMT":                                     time.Minute,
		"Retry-After: Tue, 01 Jan 2030 09:01:00 GMT|Date: Tue, 01 Jan 2030 09:00:00 GMT": time.Minute,
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1893499260":                         time.Minute,
		"X-RateLimit-Remaining: 5|X-RateLimit-Reset: 1893499260":                         0,
		"RateLimit-Remaining: 0|RateLimit-Reset: 60":                                     time.Minute,
	} {
		if got := httpcache.RetryAfter(header(fields), noon); got != want {
			t.Errorf("%s: got %v, want %v", fields, got, want)
		}
	}
}

func TestAStoredResponseThatIsCutShortIsRefused(t *testing.T) {
	data := response("Vary: A|A: 1|A: 2").Encode()
	for n := range data {
		if _, err := httpcache.Decode(data[:n]); err == nil {
			t.Errorf("%d of %d bytes were accepted", n, len(data))
		}
	}
}

func survivesTheStore(t *testing.T, r *httpcache.Response) {
	t.Helper()
	if back, err := httpcache.Decode(r.Encode()); err != nil || !reflect.DeepEqual(back, r) {
		t.Errorf("%+v came back as %+v, %v", r, back, err)
	}
}

func TestHeadersAreReadInLinearTime(t *testing.T) {
	began := time.Now()
	d := httpcache.ParseDirectives(header(`Cache-Control: "` + strings.Repeat(`\",`, 300_000) + "no-store"))
	if !d.NoStore || time.Since(began) > 20*time.Second {
		t.Errorf("got %+v in %v", d, time.Since(began))
	}
}
