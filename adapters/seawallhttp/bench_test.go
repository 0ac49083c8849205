package seawallhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/seawall/seawall/adapters/seawallhttp"
)

// fetcher returns a function that gets 1 KiB from a server on loopback.
func fetcher(tb testing.TB, wrap func(http.RoundTripper) http.RoundTripper) func() {
	body := strings.Repeat("x", 1024)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	tb.Cleanup(server.Close)
	client := &http.Client{Transport: wrap(server.Client().Transport)}
	req, err := http.NewRequest(http.MethodGet, server.URL+"/p/1", nil)
	if err != nil {
		tb.Fatal(err)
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

func cachedFetcher(tb testing.TB) func() {
	client := open(tb, endpoint("", `ttl { fresh = "1h" }`+"\n"+keepStale+`tags { add = ["p:{id}"] }`))
	return fetcher(tb, func(next http.RoundTripper) http.RoundTripper { return seawallhttp.Transport(client, next) })
}

func BenchmarkGet(b *testing.B) {
	for name, get := range map[string]func(){
		"hit":      cachedFetcher(b),
		"loopback": fetcher(b, func(next http.RoundTripper) http.RoundTripper { return next }),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				get()
			}
		})
	}
}
