package seawallhttp_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/seawall/seawall/adapters/seawallhttp"
)

func TestAGuessDoesNotReplaceOuterMiddlewaresContentType(t *testing.T) {
	simulate(t, endpoint("", cached), func(r *rig) {
		h := seawallhttp.Handler(r.client, r)
		r.http.Transport = direct(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			h.ServeHTTP(w, req)
		}))
		r.answer(200, "<html>")
		for range 2 {
			r.get("/p/1").is(200, "<html>", "Content-Type: text/plain", ":sniffed-type: ")
		}
		r.wantCalls(1)
		r.answer(200, "{}", "Content-Type: application/json")
		r.get("/p/2").is(200, "{}", "Content-Type: application/json")
	})
}

func TestAHandlersTrailersArrive(t *testing.T) {
	r := listen(t, endpoint("", cached))
	for _, c := range []struct{ declared, flushed bool }{{true, true}, {true, false}, {false, false}} {
		r.serve(func(w http.ResponseWriter, _ *http.Request) {
			name := http.TrailerPrefix + "Checksum"
			if c.declared {
				name = "Checksum"
				w.Header().Set("Trailer", name)
			}
			_, _ = io.WriteString(w, "page")
			if c.flushed {
				w.(http.Flusher).Flush()
			}
			w.Header().Set(name, "7")
		})
		resp, err := r.http.Get(r.url + "/p/1")
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if string(body) != "page" || err != nil || resp.Trailer.Get("Checksum") != "7" {
			t.Errorf("%+v: got %q, %v, with the trailers %v", c, body, err, resp.Trailer)
		}
	}
}
