package seawallhttp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"testing"
	"time"
)

// serveAlone calls the rig's handler as a server would, which forgives an abort.
func (r *rig) serveAlone(req *http.Request) (aborted bool) {
	defer func() { aborted = recover() == any(http.ErrAbortHandler) }()
	r.send(req)
	return false
}

func TestAHandlersWriteThatMayHaveHappenedInvalidates(t *testing.T) {
	const policy = `
		endpoint "read" {
			http { match = ["GET /p/{id}", "GET /reviews/{id}"] }
			tags { add = ["p:{id}"] }
			ttl { fresh = "1m" }
		}
		endpoint "write" {
			http { match = ["PUT /p/{id}"] }
			tags { invalidate = ["p:{id}"] }
			timeout { after = "1s" }
		}`
	brokenOff := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusOK)
		panic(http.ErrAbortHandler)
	}
	interrupted := func(w http.ResponseWriter, req *http.Request) {
		<-req.Context().Done()
		w.WriteHeader(http.StatusInternalServerError)
	}
	for name, c := range map[string]struct {
		method  string
		write   http.HandlerFunc
		aborted bool
		reloads int32
	}{
		"broken off":                  {"PUT", brokenOff, true, 2},
		"broken off without a route":  {"POST", brokenOff, true, 1},
		"timed out":                   {"PUT", interrupted, false, 2},
		"left behind without a route": {"POST", interrupted, false, 1},
		"failed":                      {"PUT", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			visit(t, policy, func(r *rig) {
				readAll := func() {
					r.calls.Store(0)
					r.answer(200, "")
					r.get("/p/1")
					r.get("/reviews/1")
				}
				readAll()
				r.serve(c.write)
				ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Second)
				defer cancel()
				if aborted := r.serveAlone(r.request(c.method, "/p/1", nil).WithContext(ctx)); aborted != c.aborted {
					r.t.Errorf("aborted is %v", aborted)
				}
				readAll()
				r.wantCalls(c.reloads)
			})
		})
	}
}

func TestAHandlersLocationMayBeTheVisitorsHTTPS(t *testing.T) {
	visit(t, endpoint("", cached), func(r *rig) {
		r.answer(200, "", "Location: https://shop.test/p/1")
		r.get("/p/1")
		r.do("POST", "/p")
		r.get("/p/1")
		r.wantCalls(3)
	})
}

func TestTheCallsOfAHandlersWriteKeepTheirRetries(t *testing.T) {
	const inner = `
		endpoint "inner" {
			idempotent = true
			retry { max_attempts = 2 }
		}`
	visit(t, endpoint("", "retry { max_attempts = 3 }")+inner, func(r *rig) {
		var attempts int
		r.serve(func(w http.ResponseWriter, req *http.Request) {
			_ = r.client.Do(req.Context(), "inner", func(context.Context) error { attempts++; return io.EOF })
			w.WriteHeader(http.StatusBadGateway)
		})
		r.do("POST", "/p/1", "Idempotency-Key: 1").is(502, "")
		if r.wantCalls(1); attempts != 2 {
			r.t.Errorf("the inner call had %d attempts, want 2", attempts)
		}
	})
}

func TestAnUploadLeavesNoFileBehind(t *testing.T) {
	visit(t, endpoint("", ""), func(r *rig) {
		var form bytes.Buffer
		parts := multipart.NewWriter(&form)
		part, _ := parts.CreateFormFile("photo", "a.jpg")
		_, _ = io.WriteString(part, "too large for memory")
		parts.Close()
		var photo *multipart.FileHeader
		r.serve(func(_ http.ResponseWriter, req *http.Request) {
			if err := req.ParseMultipartForm(1); err == nil {
				photo = req.MultipartForm.File["photo"][0]
			}
		})
		req := r.request("POST", "/p/1", &form)
		req.Header.Set("Content-Type", parts.FormDataContentType())
		r.send(req).is(200, "")
		if _, err := photo.Open(); !errors.Is(err, os.ErrNotExist) {
			r.t.Errorf("opening the upload afterwards gave %v", err)
		}
	})
}
