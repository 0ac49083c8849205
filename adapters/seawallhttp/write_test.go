package seawallhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/adapters/seawallhttp"
	"github.com/seawall/seawall/adapters/seawalltest"
)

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

func TestAWriteThatIsCancelledWithACauseInvalidates(t *testing.T) {
	r, _ := connect(t, endpoint("", cached), false)
	r.answer(200, "old")
	r.get("/p/1")
	ctx, cancel := context.WithCancelCause(t.Context())
	r.serve(func(_ http.ResponseWriter, req *http.Request) {
		cancel(errors.New("a sibling failed"))
		<-req.Context().Done()
	})
	r.send(r.request("PUT", "/p/1", nil).WithContext(ctx))
	r.answer(200, "new")
	r.get("/p/1").is(200, "new")
}

func TestAWriteInvalidatesWhileTheCacheIsSwitchedOff(t *testing.T) {
	for module, settings := range map[string]string{"": `{"mode": "bypass"}`, "ttl": `{"enabled": false}`} {
		synctest.Test(t, func(t *testing.T) {
			client := seawalltest.New(t, "store \"redis\" { url = \"redis://127.0.0.1\" }\n"+endpoint("", cached))
			r := &rig{t: t, client: client.Client, url: "http://shop.test"}
			r.http = &http.Client{Transport: seawallhttp.Transport(r.client, direct(r))}
			time.Sleep(5 * time.Second) // for the store to be found
			r.answer(200, "old")
			r.get("/p/1")
			synctest.Wait()
			client.Override("p", module, settings)
			r.answer(200, "new")
			r.do("PUT", "/p/1")
			client.Reset()
			r.get("/p/1").is(200, "new")
		})
	}
}
