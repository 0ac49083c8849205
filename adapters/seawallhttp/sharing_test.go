package seawallhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall/adapters/seawallhttp"
)

// echo answers with one of the request's fields.
func echo(name string, status int, fields ...string) http.HandlerFunc {
	return slowly(func(w http.ResponseWriter, req *http.Request) {
		for _, field := range fields {
			addFields(w.Header(), []string{strings.ReplaceAll(field, "$", req.Header.Get(name))})
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, req.Header.Get(name))
	})
}

func TestConcurrentReadsShareOneRequestButNoHeaders(t *testing.T) {
	for _, blocks := range []string{cached, `coalesce { scope = "instance" }`} {
		simulate(t, endpoint("", blocks), func(r *rig) {
			r.serve(echo("X-User", 200, "X-Note: original"))
			together(10, func(int) got {
				g := r.get("/p/1", "X-User: a").is(200, "a", "X-Note: original")
				g.header["X-Note"][0] = "edited"
				g.header.Add("X-Note", "more")
				return g
			})
			r.wantCalls(1)
			r.get("/p/1", "X-User: a").is(200, "a", "X-Note: original")
		})
	}
}

func TestAPersonalResponseReachesOnlyItsOwnCaller(t *testing.T) {
	for _, settings := range []string{"", byHeaders} {
		for _, fields := range [][]string{
			{"Cache-Control: no-store", "Set-Cookie: id=$"},
			{"Cache-Control: max-age=60, no-store"},
			{"Cache-Control: max-age=60, private"},
			{"Cache-Control: max-age=60", "Set-Cookie: id=$"},
			{"Cache-Control: max-age=60", "Vary: *"},
			{"Cache-Control: max-age=60; private"},
			{"Connection: Set-Cookie", "Set-Cookie: id=$"},
		} {
			simulate(t, endpoint(settings, cached), func(r *rig) {
				r.serve(echo("X-User", 200, fields...))
				for i, g := range together(10, func(i int) got { return r.get("/p/1", fmt.Sprint("X-User: ", i)) }) {
					g.is(200, fmt.Sprint(i), strings.ReplaceAll(fields[len(fields)-1], "$", fmt.Sprint(i)))
				}
				r.get("/p/1", "X-User: late").is(200, "late")
				r.wantCalls(11)
			})
		}
	}
}

func TestAResponseThatIsStaleOnArrivalIsNotGivenToWaiters(t *testing.T) {
	simulate(t, endpoint(byHeaders, cached+keepStale), func(r *rig) {
		r.serve(echo("X-User", 200, "Cache-Control: no-cache"))
		for i, g := range together(5, func(i int) got { return r.get("/p/1", fmt.Sprint("X-User: ", i)) }) {
			g.is(200, fmt.Sprint(i))
		}
	})
}

func TestOthersLearnOnlyTheStatusOfAPersonalFailure(t *testing.T) {
	simulate(t, endpoint("", cached+`negative { error = "5s" }`), func(r *rig) {
		r.serve(echo("X-User", 503, "Set-Cookie: id=$", "Retry-After: 3"))
		go func() { r.get("/p/1", "X-User: a").is(503, "a", "Set-Cookie: id=a") }()
		synctest.Wait()
		r.get("/p/1", "X-User: waiter").is(503, "", "Set-Cookie: ", "Retry-After: 3")
		r.get("/p/1", "X-User: later").is(503, "", "Set-Cookie: ", "X-From-Cache: 1")
		r.wantCalls(1)

		r.answer(503, "down for everyone")
		r.get("/p/2")
		r.get("/p/2").is(503, "down for everyone")
		r.wantCalls(1)
	})
}

func TestEachVariantReachesItsOwnCallers(t *testing.T) {
	simulate(t, endpoint("", cached+keepStale), func(r *rig) {
		r.serve(echo("X-Tenant", 200, "Vary: X-Tenant"))
		ask := func(path, tenant string) got { return r.get(path, "X-Tenant: "+tenant).is(200, tenant) }
		for _, tenant := range []string{"a", "b", "a", "b"} {
			ask("/p/1", tenant)
		}
		r.wantCalls(2)
		together(12, func(i int) got { return ask("/p/2", fmt.Sprint(i%3)) })
		r.wantCalls(3)

		r.do("DELETE", "/p/1")
		ask("/p/1", "a")
		ask("/p/1", "b")
		r.wantCalls(3)

		time.Sleep(2 * time.Minute)
		r.answer(503, "down")
		ask("/p/1", "b")
		ask("/p/1", "a")
		r.get("/p/1", "X-Tenant: c").is(503, "down")
	})
}

func TestCredentials(t *testing.T) {
	for _, c := range []struct {
		settings, field, control string
		want                     string // the bodies that a, b and a again get
		calls                    int32
	}{
		{"", "Authorization", "public", "aba", 2},
		{"", "Cookie", "", "aba", 2},
		{"", "Private-Token", "", "aba", 2},
		{"", "X-Api-Key", "private", "aba", 3},
		{`credential_headers = ["x-user"]`, "X-User", "", "aba", 2},
		{`credentials = "private"`, "Authorization", "private", "aba", 2},
		{`credentials = "shared"`, "Authorization", "max-age=60", "aba", 3},
		{`credentials = "shared"`, "Authorization", "public", "aaa", 1},
		{`credentials = "ignore"`, "Authorization", "", "aaa", 1},
	} {
		simulate(t, endpoint(c.settings, cached), func(r *rig) {
			r.serve(echo(c.field, 200, "Cache-Control: "+c.control))
			var bodies string
			for _, user := range []string{"a", "b", "a"} {
				bodies += r.get("/p/1", c.field+": "+user).body
			}
			if bodies != c.want || r.calls.Load() != c.calls {
				r.t.Errorf("%+v: got %q in %d calls", c, bodies, r.calls.Load())
			}
		})
	}
}

func TestWhatAnInnerTransportAddsIsNoticed(t *testing.T) {
	for name, c := range map[string]struct{ settings, field, vary string }{
		"a credential":   {field: "Authorization"},
		"a varied field": {field: "X-Tenant", vary: "X-Tenant"},
		"a key header":   {field: "X-Tenant", settings: `key_headers = ["X-Tenant"]`},
		"a parameter":    {},
	} {
		simulate(t, endpoint(c.settings, cached), func(r *rig) {
			r.serve(func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Vary", c.vary)
				fmt.Fprint(w, req.Header.Get(c.field), req.FormValue("api_key"))
			})
			for _, user := range []string{"a", "b"} {
				r.http.Transport = seawallhttp.Transport(r.client, tripper(func(req *http.Request) (*http.Response, error) {
					if req = req.Clone(req.Context()); c.field == "" {
						req.URL.RawQuery = "api_key=" + user
					} else {
						req.Header.Set(c.field, user)
					}
					return direct(r).RoundTrip(req)
				}))
				if g := r.get("/p/1"); g.body != user {
					r.t.Errorf("%s: %s got %q, %v", name, user, g.body, g.err)
				}
			}
		})
	}
}

func TestNoURLCanPoseAsAnotherEntry(t *testing.T) {
	simulate(t, endpoint(`key_query = ["page"]`, cached), func(r *rig) {
		r.answer(200, "real", "Vary: X-Tenant")
		for _, fields := range [][]string{{"X-Tenant: a"}, {"X-Tenant: b"}, {"Cookie: a"}} {
			r.get("/p/1", fields...)
			r.get("/p/1?page=1", fields...)
		}
		r.answer(200, "other")
		for _, key := range seawallhttp.Keys(r.http.Transport, r.request("GET", "/p/1", nil)) {
			req := r.request("GET", "/", nil)
			req.URL.Path, req.URL.RawQuery, _ = strings.Cut(strings.TrimPrefix(key.Key, r.url), "?")
			if req.URL.Path != "/p/1" || len(req.URL.RawQuery) > len("page=1") {
				r.send(req).is(200, "other", "Cache-Status: Seawall; fwd=miss; stored")
			}
		}
	})
}

func TestTheFirstCallerMayLeave(t *testing.T) {
	simulate(t, endpoint("", cached), func(r *rig) {
		r.serve(echo("X-User", 200))
		go func() {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Millisecond)
			defer cancel()
			req := r.request("GET", "/p/1", nil, "X-User: a").WithContext(ctx)
			if err := r.send(req).err; !errors.Is(err, context.DeadlineExceeded) {
				r.t.Errorf("the caller who left got %v", err)
			}
			req.Header.Set("X-User", "reused")
		}()
		synctest.Wait()
		r.get("/p/1").is(200, "a", "Cache-Status: Seawall; fwd=miss; collapsed")
		r.wantCalls(1)
	})
}
