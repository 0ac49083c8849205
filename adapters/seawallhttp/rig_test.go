package seawallhttp_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallhttp"
)

const (
	cached    = `ttl { fresh = "1m" }` + "\n"
	keepStale = `stale { keep = "1h" }` + "\n"
	byHeaders = `lifetime = "headers"` + "\n"
)

// endpoint is a policy whose one endpoint takes /p/{id}.
func endpoint(settings, blocks string) string {
	return fmt.Sprintf("endpoint \"p\" {\nhttp {\nmatch = [\"/p/{id}\"]\n%s\n}\n%s\n}\n", settings, blocks)
}

func open(t testing.TB, policy string, options ...seawall.Option) *seawall.Client {
	t.Helper()
	options = append([]seawall.Option{seawall.WithLogger(hclog.NewNullLogger())}, options...)
	client, err := seawall.New("test.hcl", []byte(policy), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

type tripper func(*http.Request) (*http.Response, error)

func (f tripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// direct calls a handler with no network, so that time can be faked.
func direct(h http.Handler) http.RoundTripper {
	return tripper(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, r)
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		resp := w.Result()
		resp.Request = r
		return resp, nil
	})
}

// rig is a caller, a policy and an origin whose behaviour a test can change.
type rig struct {
	t      *testing.T
	client *seawall.Client
	http   *http.Client
	url    string
	origin atomic.Pointer[http.HandlerFunc]
	calls  atomic.Int32
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.calls.Add(1)
	(*r.origin.Load())(w, req)
}

func (r *rig) serve(h http.HandlerFunc) { r.origin.Store(&h) }

// answer makes the origin give every request the same response.
func (r *rig) answer(status int, body string, fields ...string) {
	r.serve(func(w http.ResponseWriter, _ *http.Request) {
		addFields(w.Header(), fields)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func addFields(h http.Header, fields []string) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		h.Add(name, value)
	}
}

// simulate runs a scenario through a Transport, on a fake clock.
func simulate(t *testing.T, policy string, scenario func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, client: open(t, policy), url: "http://shop.test"}
		r.http = &http.Client{Transport: seawallhttp.Transport(r.client, direct(r))}
		scenario(r)
	})
}

// connect makes a rig whose Transport reaches its origin over loopback.
func connect(t *testing.T, policy string, http2 bool) (*rig, *httptest.Server) {
	r := &rig{t: t, client: open(t, policy)}
	server := httptest.NewUnstartedServer(r)
	if server.EnableHTTP2 = http2; http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	r.url, r.http = server.URL, &http.Client{Transport: seawallhttp.Transport(r.client, server.Client().Transport)}
	return r, server
}

// got is a response with its body read, or an error.
type got struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	err    error
}

func (r *rig) request(method, path string, body io.Reader, fields ...string) *http.Request {
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, body)
	if err != nil {
		panic(err)
	}
	addFields(req.Header, fields)
	return req
}

func (r *rig) send(req *http.Request) got {
	resp, err := r.http.Do(req)
	if err != nil {
		return got{t: r.t, err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return got{r.t, resp.StatusCode, resp.Header, string(body), err}
}

func (r *rig) do(method, path string, fields ...string) got {
	return r.send(r.request(method, path, nil, fields...))
}

func (r *rig) get(path string, fields ...string) got { return r.do(http.MethodGet, path, fields...) }

// together runs n callers at once.
func together(n int, call func(i int) got) []got {
	all := make([]got, n)
	var wg sync.WaitGroup
	for i := range all {
		wg.Go(func() { all[i] = call(i) })
	}
	wg.Wait()
	return all
}

// slowly keeps the origin busy until everyone has joined its flight.
func slowly(h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(10 * time.Millisecond)
		h(w, r)
	}
}

// is checks the status, the body and some fields. "Name: " wants none.
func (g got) is(status int, body string, fields ...string) got {
	g.t.Helper()
	if g.err != nil || g.status != status || g.body != body {
		g.t.Errorf("got %d %.80q, %v; want %d %.80q", g.status, g.body, g.err, status, body)
	}
	for _, field := range fields {
		name, want, _ := strings.Cut(field, ": ")
		if value := strings.Join(g.header.Values(name), ", "); value != want {
			g.t.Errorf("%s is %q, want %q", name, value, cmp.Or(want, "absent"))
		}
	}
	return g
}

func (r *rig) wantCalls(want int32) {
	r.t.Helper()
	if calls := r.calls.Swap(0); calls != want {
		r.t.Errorf("the origin had %d calls, want %d", calls, want)
	}
}
