package seawallhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/seawall/seawall/adapters/seawallhttp"
)

// fetcher returns a function that gets 1 KiB from a server on loopback. An SDK's
// request has a credential, and its response varies.
func fetcher(tb testing.TB, wrap func(http.RoundTripper) http.RoundTripper, sdk bool) func() {
	body := strings.Repeat("x", 1024)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if sdk {
			addFields(w.Header(), []string{"Vary: Accept, Authorization", `Etag: "1"`, "Cache-Control: max-age=60"})
		}
		_, _ = io.WriteString(w, body)
	}))
	tb.Cleanup(server.Close)
	client := &http.Client{Transport: wrap(server.Client().Transport)}
	req, err := http.NewRequest(http.MethodGet, server.URL+"/p/1", nil)
	if err != nil {
		tb.Fatal(err)
	}
	if sdk {
		addFields(req.Header, []string{"Authorization: Bearer token", "Accept: application/json", "User-Agent: sdk"})
	}
	return func() {
		resp, err := client.Do(req)
		if err != nil {
			tb.Fatal(err)
		}
		defer resp.Body.Close()
		if n, err := io.Copy(io.Discard, resp.Body); n != 1024 {
			tb.Fatal(n, err)
		}
	}
}

func cachedFetcher(tb testing.TB, sdk bool) func() {
	client := open(tb, endpoint("", `ttl { fresh = "1h" }`+"\n"+keepStale+`tags { add = ["p:{id}"] }`))
	return fetcher(tb, func(next http.RoundTripper) http.RoundTripper { return seawallhttp.Transport(client, next) }, sdk)
}

// The count includes http.Client's own, and fails if hits take the long way.
func TestAHitAllocatesLittle(t *testing.T) {
	if n := testing.AllocsPerRun(1000, cachedFetcher(t, false)); n > 10 {
		t.Errorf("a hit makes %v allocations", n)
	}
}

func BenchmarkGet(b *testing.B) {
	bare := func(next http.RoundTripper) http.RoundTripper { return next }
	for _, c := range []struct {
		name string
		get  func()
	}{
		{"plain/hit", cachedFetcher(b, false)},
		{"plain/loopback", fetcher(b, bare, false)},
		{"sdk/hit", cachedFetcher(b, true)},
		{"sdk/loopback", fetcher(b, bare, true)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.get()
			}
		})
	}
}
