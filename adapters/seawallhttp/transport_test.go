package seawallhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallhttp"
)

func TestAHitSaysWhatItIs(t *testing.T) {
	simulate(t, endpoint("", cached), func(r *rig) {
		r.answer(200, "one", "Cache-Control: max-age=0", "Cache-Status: CDN; hit")
		r.get("/p/1").is(200, "one", "Cache-Status: CDN; hit, Seawall; fwd=miss; stored", "X-From-Cache: ")
		time.Sleep(7 * time.Second)
		r.get("/p/1").is(200, "one", "Cache-Status: CDN; hit, Seawall; hit", "X-From-Cache: 1", "Age: 7")
		r.wantCalls(1)
		r.get("/p/1", "Cache-Control: no-cache").is(200, "one", "X-From-Cache: ")
		r.get("/p/1", "Cache-Control: no-store").is(200, "one", "X-From-Cache: ")
		r.get("/p/2", "Cache-Control: only-if-cached").is(504, "")
		r.wantCalls(2)
	})
}

func TestUnmatchedRequestsPassThroughAndClaimedHostsAreGuarded(t *testing.T) {
	simulate(t, `
		origin "shop" {
			http { hosts = ["shop.test"] }
			rate_limit {
				limit = 2
				per   = "1h"
				burst = 2
			}
		}`+"\n"+endpoint("", `origin = "shop"`+"\n"+cached), func(r *rig) {
		r.answer(200, "ok")
		r.get("/p/1").is(200, "ok")
		r.get("/other").is(200, "ok", "Cache-Status: Seawall; fwd=bypass")
		if err := r.get("/other").err; !errors.Is(err, seawall.ErrRefused) {
			r.t.Errorf("over the origin's limit, got %v", err)
		}
		r.url = "http://elsewhere.test"
		r.get("/p/1").is(200, "ok", "Cache-Status: ")
		if n := r.client.Runtime().Counter("http_unmatched").Load(); n != 1 {
			r.t.Errorf("%d requests were counted as unmatched", n)
		}
	})
}

func TestThePolicySaysWhatIsInTheKey(t *testing.T) {
	settings := `ignore_query = ["utm_*"]` + "\n" + `key_headers = ["X-Region"]`
	simulate(t, endpoint(settings, cached), func(r *rig) {
		r.answer(200, "")
		r.get("/p/1?a=1&b=2")
		r.get("/p/1?utm_source=x&b=2&a=1", "X-Trace: 1")
		r.wantCalls(1)
		r.get("/p/1?a=1&b=3")
		r.get("/p/1?a=1&b=2", "X-Region: eu")
		r.get("/p/1?a=1&b=2&utm_source=x;a=2")
		r.do("HEAD", "/p/1?a=1&b=2")
		r.wantCalls(4)
	})
}

func TestKeysAreReadableAndHoldNoSecret(t *testing.T) {
	simulate(t, endpoint(`key_query = ["page", "api_key", "app*"]`, cached), func(r *rig) {
		r.answer(200, "")
		r.get("/p/1?page=2&api_key=hunter2&appid=hunter2", "Authorization: hunter2").is(200, "")
		r.get("/p/"+strings.Repeat("x", 5000)+"?page="+strings.Repeat("y", 5000)).is(200, "")
		keys := fmt.Sprint(seawallhttp.Keys(r.http.Transport, r.request("GET", "/p/1", nil)))
		if !strings.Contains(keys, "http://shop.test/p/1?page=2#") || strings.Contains(keys, "hunter2") || len(keys) > 1000 {
			r.t.Errorf("the keys are %s", keys)
		}
	})
}

func TestA304RenewsTheCopy(t *testing.T) {
	for validator, condition := range map[string]string{"Etag": "If-None-Match", "Last-Modified": "If-Modified-Since"} {
		simulate(t, endpoint("", cached+keepStale), func(r *rig) {
			version := map[string]string{"Etag": `W/"1"`, "Last-Modified": "Fri, 31 Dec 1999 00:00:00 GMT"}[validator]
			r.answer(200, "one", validator+": "+version, "X-Note: old")
			r.get("/p/1")
			time.Sleep(2 * time.Minute)
			r.serve(func(w http.ResponseWriter, req *http.Request) {
				if req.Header.Get(condition) == version {
					w.Header().Set("X-Note", "new")
					w.WriteHeader(http.StatusNotModified)
				}
			})
			r.get("/p/1").is(200, "one", "X-Note: new", "Cache-Status: Seawall; fwd=stale; fwd-status=304; stored")
			r.get("/p/1").is(200, "one", "X-Note: new", "Age: 0")
			r.get("/p/1", condition+": "+version).is(304, "")
			r.wantCalls(2)
		})
	}
}

func TestLifetimesFromHeaders(t *testing.T) {
	simulate(t, endpoint(byHeaders, cached+keepStale), func(r *rig) {
		r.answer(200, "one", "Cache-Control: max-age=10, stale-while-revalidate=10, stale-if-error=60")
		r.get("/p/1")
		time.Sleep(9 * time.Second)
		r.get("/p/1").is(200, "one")
		r.wantCalls(1)

		r.answer(503, "down")
		time.Sleep(5 * time.Second)
		r.get("/p/1").is(200, "one", "Cache-Status: Seawall; hit; detail=stale")
		synctest.Wait()
		r.wantCalls(1)
		time.Sleep(30 * time.Second)
		r.get("/p/1").is(200, "one")
		time.Sleep(30 * time.Second)
		r.get("/p/1").is(503, "down")

		r.answer(200, "two", "Cache-Control: max-age=3600, must-revalidate")
		r.get("/p/1").is(200, "two")
		time.Sleep(2 * time.Minute)
		r.answer(200, "three", "Cache-Control: max-age=1, must-revalidate")
		r.get("/p/1").is(200, "three") // ttl caps the hour
		time.Sleep(2 * time.Second)
		r.answer(503, "down")
		r.get("/p/1").is(503, "down")
	})
}

func TestRangesAreCutFromAWholeCopyAndNeverStored(t *testing.T) {
	simulate(t, endpoint("", cached), func(r *rig) {
		r.serve(slowly(func(w http.ResponseWriter, req *http.Request) {
			http.ServeContent(w, req, "a.txt", time.Time{}, strings.NewReader("0123456789"))
		}))
		for i, g := range together(5, func(i int) got { return r.get("/p/1", fmt.Sprintf("Range: bytes=%d-%d", i, i)) }) {
			g.is(206, fmt.Sprint(i))
		}
		r.get("/p/1").is(200, "0123456789")
		r.wantCalls(6)
		r.get("/p/1", "Range: bytes=-2").is(206, "89", "Content-Range: bytes 8-9/10")
		r.get("/p/1", "Range: bytes=10-").is(416, "", "Content-Range: bytes */10")
		r.wantCalls(0)
	})
}

func TestNotFoundKeepsItsBodyAndReplacesACopy(t *testing.T) {
	simulate(t, endpoint("", cached+keepStale+`negative { not_found = "5s" }`), func(r *rig) {
		r.answer(404, "no such thing")
		r.get("/p/1")
		r.get("/p/1").is(404, "no such thing", "X-From-Cache: 1")
		time.Sleep(6 * time.Second)
		r.answer(200, "one")
		r.get("/p/1").is(200, "one")
	})
	for _, fields := range [][]string{nil, {"Cache-Control: no-store"}} {
		simulate(t, endpoint("", cached+keepStale), func(r *rig) {
			r.answer(200, "one")
			r.get("/p/1")
			time.Sleep(2 * time.Minute)
			r.answer(404, "gone", fields...)
			r.get("/p/1").is(404, "gone")
			r.answer(503, "down")
			r.get("/p/1").is(503, "down")
		})
	}
}

func TestA500NeverReplacesAGoodCopy(t *testing.T) {
	simulate(t, endpoint("", cached+"stale {\nkeep = \"1h\"\nserve = \"at_once\"\n}"), func(r *rig) {
		r.answer(200, "good")
		r.get("/p/1")
		time.Sleep(2 * time.Minute)
		r.answer(500, "bad")
		for range 10 {
			r.get("/p/1").is(200, "good", "Cache-Status: Seawall; hit; detail=stale")
			synctest.Wait()
		}
	})
}

func TestRetryAfterAndSpentQuotas(t *testing.T) {
	const retry = "retry {\nmax_attempts = 2\n}"
	for status, fields := range map[int][]string{
		503: {"Retry-After: 1"},
		403: {"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1"},
	} {
		simulate(t, endpoint("", retry), func(r *rig) {
			r.answer(status, "later", fields...)
			began := time.Now()
			r.get("/p/1").is(status, "later", fields...)
			if r.wantCalls(2); time.Since(began) < time.Second {
				r.t.Errorf("a %d was retried after %v", status, time.Since(began))
			}
			r.answer(403, "forbidden")
			r.get("/p/1").is(403, "forbidden")
			r.wantCalls(1)
		})
	}
	simulate(t, endpoint("failures = [409]", retry), func(r *rig) {
		r.answer(500, "")
		r.get("/p/1")
		r.wantCalls(1)
		r.answer(409, "")
		r.get("/p/1")
		r.wantCalls(2)
	})
}

func TestFallbacks(t *testing.T) {
	for value, check := range map[string]func(got){
		`{ name = "Unavailable" }`: func(g got) { g.is(200, `{"name":"Unavailable"}`, "Content-Type: application/json") },
		`{ status = "unknown" }`:   func(g got) { g.is(200, `{"status":"unknown"}`) },
		`[]`:                       func(g got) { g.is(200, `[]`, "Cache-Control: no-store") },
		`{ body = { n = 1 } }`:     func(g got) { g.is(200, `{"n":1}`, "Cache-Status: Seawall; detail=fallback") },
		`{ status = 503, headers = { Retry-After = 30 }, body = "soon" }`: func(g got) { g.is(503, "soon", "Retry-After: 30") },
	} {
		simulate(t, endpoint("", "fallback { value = "+value+" }"), func(r *rig) {
			r.answer(502, "bad gateway")
			check(r.get("/p/1"))
			r.do("POST", "/p/1").is(502, "bad gateway")
		})
	}
	simulate(t, endpoint("", "fallback { value = { status = 1 } }"), func(r *rig) {
		if err := r.get("/p/1").err; err == nil || !strings.Contains(err.Error(), "from 200 to 599") {
			r.t.Errorf("got %v", err)
		}
	})
}

func TestWritesInvalidateWhatTheyChange(t *testing.T) {
	simulate(t, `
		endpoint "read" {
			http { match = ["GET /p/{id}", "GET /reviews/{id}.json"] }
			tags { add = ["p:{id}"] }
			ttl { fresh = "1m" }
		}
		endpoint "cancel" {
			http { match = ["POST /p/{id}:cancel"] }
			tags { invalidate = ["p:{id}"] }
		}`, func(r *rig) {
		readAll := func(want int32) {
			r.t.Helper()
			r.calls.Store(0)
			r.answer(200, "")
			r.get("/p/1")
			r.get("/p/1?page=2")
			r.get("/p/1", "Authorization: a")
			r.get("/reviews/1.json")
			r.get("/p/2")
			r.wantCalls(want)
		}
		readAll(5)
		r.do("PUT", "/p/1")
		readAll(3)
		r.do("POST", "/p/1:cancel")
		readAll(4)
		r.answer(201, "", "Location: /p/2", "Content-Location: http://elsewhere.test/p/1")
		r.do("POST", "/p")
		readAll(1)
		r.answer(409, "")
		r.do("PUT", "/p/1")
		r.do("POST", "/p/1:cancel")
		readAll(0)

		r.serve(slowly(func(http.ResponseWriter, *http.Request) {}))
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Millisecond)
		defer cancel()
		r.send(r.request("PUT", "/p/2", nil).WithContext(ctx)) // it may have happened
		readAll(1)
	})
}

type closeCounter struct {
	io.Reader
	closed int
}

func (c *closeCounter) Close() error { c.closed++; return nil }

func TestWritesAreNeverMergedAndRetriedOnlyWithAKey(t *testing.T) {
	simulate(t, endpoint("", cached+"retry { max_attempts = 2 }"), func(r *rig) {
		r.serve(slowly(func(w http.ResponseWriter, req *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.Copy(w, req.Body)
		}))
		post := func(body io.Reader, fields ...string) got { return r.send(r.request("POST", "/p/1", body, fields...)) }
		together(3, func(int) got { return post(strings.NewReader("order")).is(503, "order") })
		r.wantCalls(3)
		post(strings.NewReader("order"), "Idempotency-Key: 1").is(503, "order")
		r.wantCalls(2)
		post(&closeCounter{Reader: strings.NewReader("once")}, "Idempotency-Key: 2").is(503, "once")
		r.wantCalls(1)
	})
	simulate(t, endpoint("", `mode = "cache_only"`+"\n"+cached), func(r *rig) {
		body := &closeCounter{Reader: strings.NewReader("order")}
		if g := r.send(r.request("POST", "/p/1", body)); !errors.Is(g.err, seawall.ErrRefused) || body.closed != 1 {
			r.t.Errorf("got %v, and the body was closed %d times", g.err, body.closed)
		}
	})
}

func TestTheTransportFollowsAReload(t *testing.T) {
	file := filepath.Join(t.TempDir(), "policy.hcl")
	write := func(policy string) {
		if err := os.WriteFile(file, []byte(policy), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(endpoint("", cached))
	client, err := seawall.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	r := &rig{t: t, url: "http://shop.test"}
	r.http = &http.Client{Transport: seawallhttp.Transport(client, direct(r))}
	r.answer(200, "")
	r.get("/p/1")

	write(strings.Replace(endpoint("", cached), `"/p/{id}"`, `"/p/{id}", "/q/"`, 1))
	if err := client.Reload(); err != nil {
		t.Fatal(err)
	}
	r.get("/p/1").is(200, "", "X-From-Cache: 1")
	r.get("/q/1")
	r.get("/q/1").is(200, "", "X-From-Cache: 1")
}

func TestALoaderThatPagesPaysForEachRequestAndCannotStarveItself(t *testing.T) {
	simulate(t, `
		origin "shop" {
			http { hosts = ["shop.test"] }
			concurrency { max = 1 }
			retry { max_attempts = 2 }
			rate_limit {
				limit = 5
				per   = "1h"
				burst = 5
			}
		}
		endpoint "all" { origin = "shop" }`, func(r *rig) {
		all, err := seawall.Bind(r.client, "all", func(ctx context.Context, pages int) (string, error) {
			var text string
			for page := range pages {
				g := r.send(r.request("GET", fmt.Sprint("/list?page=", page), nil).WithContext(ctx))
				if g.status != http.StatusOK {
					return "", errors.Join(g.err, errors.New("no page"))
				}
				text += g.body
			}
			return text, nil
		})
		if err != nil {
			r.t.Fatal(err)
		}
		r.answer(503, "")
		if _, err := all.Get(r.t.Context(), 3); err == nil {
			r.t.Error("a failed page went unnoticed")
		}
		r.wantCalls(2)
		r.answer(200, "x")
		if text, err := all.Get(r.t.Context(), 3); text != "xxx" {
			r.t.Errorf("got %q, %v", text, err)
		}
		if err := r.get("/list").err; !errors.Is(err, seawall.ErrRefused) {
			r.t.Errorf("the sixth request got %v", err)
		}
	})
}
