package seawallhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/seawall/seawall/internal/httpcache"
)

// sniffedType holds a page's guessed Content-Type, which must not replace one
// that outer middleware has set. No real field has a colon in its name.
const sniffedType = ":sniffed-type"

var errPanicked = errors.New("the handler panicked")

// record is the handler's origin. It runs next on a goroutine of its own, so
// that a page which turns out to be a stream can outlive its attempt. The
// request's context ends that goroutine.
func (h *handler) record(req *http.Request, to *route) (*http.Response, error) {
	ctx := req.Context()
	rec := &recorder{header: http.Header{}, limit: int(to.rule.MaxBody), ready: make(chan struct{})}
	rec.rest, rec.stream = io.Pipe()
	context.AfterFunc(ctx, func() { rec.stream.CloseWithError(context.Cause(ctx)) })
	go func() {
		err := errPanicked
		defer func() {
			if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
				h.runtime.Logger().Error("the handler panicked", "cause", cause, "stack", string(debug.Stack()))
			}
			rec.finish(err, req.Method, to.cached)
		}()
		if !h.isCurrent(rec, req) {
			h.next.ServeHTTP(rec, req)
		}
		err = nil
	}()
	// A handler that ignores its context must keep its concurrency slot.
	if <-rec.ready; ctx.Err() != nil {
		return nil, context.Cause(ctx) // the page may have been cut short
	}
	return rec.resp, rec.err
}

// isCurrent sets the application's validators, and answers 304 if it can.
func (h *handler) isCurrent(w http.ResponseWriter, req *http.Request) bool {
	if h.version == nil {
		return false
	}
	etag, modified := h.version(req)
	if etag != "" {
		if !strings.HasSuffix(etag, `"`) {
			etag = `"` + etag + `"`
		}
		w.Header().Set("Etag", etag)
	}
	if !modified.IsZero() {
		w.Header().Set("Last-Modified", modified.UTC().Format(http.TimeFormat))
	}
	if len(w.Header()) == 0 || !httpcache.NotModified(req.Header, w.Header()) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}

// recorder turns what a handler writes into a response. That is ready when the
// handler returns, or as a stream when it flushes or writes more than the limit.
type recorder struct {
	header http.Header
	limit  int
	page   []byte

	ready chan struct{}
	resp  *http.Response
	err   error

	streaming bool
	stream    *io.PipeWriter
	rest      *io.PipeReader
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.resp != nil || status < http.StatusOK {
		return
	}
	header := httpcache.Canonical(r.header)
	r.resp = &http.Response{StatusCode: status, Header: header, ContentLength: declaredLength(header), Trailer: http.Header{}}
	for _, line := range header["Trailer"] {
		for name := range strings.SplitSeq(line, ",") {
			r.resp.Trailer[http.CanonicalHeaderKey(strings.TrimSpace(name))] = nil
		}
	}
}

func (r *recorder) Write(b []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if !r.streaming && len(r.page)+len(b) <= r.limit {
		r.page = append(r.page, b...)
		return len(b), nil
	}
	r.beginStream(b)
	return r.stream.Write(b)
}

func (r *recorder) Flush() {
	r.WriteHeader(http.StatusOK)
	r.beginStream(nil)
}

func (r *recorder) beginStream(next []byte) {
	if r.streaming {
		return
	}
	r.streaming = true
	r.sniff(next)
	r.resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(r.page), r.rest, atEOF(r.fillTrailer)), r.rest}
	close(r.ready)
}

// atEOF is an empty reader that runs a function on its reader's goroutine.
type atEOF func()

func (f atEOF) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

// fillTrailer runs once the handler has returned.
func (r *recorder) fillTrailer() {
	for name, values := range r.header {
		name, prefixed := strings.CutPrefix(name, http.TrailerPrefix)
		if _, declared := r.resp.Trailer[name]; declared || prefixed {
			r.resp.Trailer[name] = values
		}
	}
}

// sniff guesses the Content-Type as the server would.
func (r *recorder) sniff(next []byte) {
	if len(r.page) > 0 {
		next = r.page
	}
	h := r.resp.Header
	if _, set := h["Content-Type"]; !set && h["Content-Encoding"] == nil && len(next) > 0 {
		h.Set(sniffedType, http.DetectContentType(next))
	}
}

func (r *recorder) finish(err error, method string, cached bool) {
	r.WriteHeader(http.StatusOK)
	if r.streaming {
		r.stream.CloseWithError(err)
		return
	}
	defer close(r.ready)
	if r.err = err; err != nil {
		return
	}
	r.sniff(nil)
	r.fillTrailer()
	r.resp.Body = io.NopCloser(bytes.NewReader(r.page))
	if method == http.MethodHead && len(r.page) == 0 {
		return // the handler did not render the page
	}
	if r.resp.ContentLength < 0 && len(r.resp.Trailer) == 0 { // trailers need chunks
		r.resp.ContentLength = int64(len(r.page))
		if method == http.MethodHead { // the server will have no body to measure
			r.resp.Header.Set("Content-Length", strconv.Itoa(len(r.page)))
		}
	}
	if h := r.resp.Header; r.resp.StatusCode == http.StatusOK && h["Etag"] == nil && h["Last-Modified"] == nil {
		digest := httpcache.Hash(r.page)
		h.Set("Etag", `"`+string(digest[:])+`"`)
		if cached {
			h.Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		}
	}
}
