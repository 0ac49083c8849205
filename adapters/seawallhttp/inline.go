package seawallhttp

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"github.com/seawall/seawall/modules"
)

// serveInline runs next under the guards on the server's own writer, for
// requests that nothing else could answer: writes, upgrades and streams.
func (h *handler) serveInline(w *watcher, req *http.Request, r *request) {
	var ran, returned bool
	var failure error
	call := r.guardedCall()
	call.Retrying = true // the first attempt has the connection
	res := r.call(req.Context(), call, modules.LoaderFunc(func(ctx context.Context, _ modules.Call) (any, error) {
		if ran {
			return nil, failure
		}
		ran = true
		link := linkTo(ctx)
		defer link.end()
		w.begun = func() { // the timeout is for the head alone
			link.detach()
			link.attach(req.Context())
		}
		h.next.ServeHTTP(w, req.WithContext(link.ctx))
		returned = true
		if w.status == 0 {
			failure = context.Cause(link.ctx)
		} else if failure = r.failureOf(w.status, w.Header(), nil); failure == nil {
			failure = mistakeOf(w.status)
		}
		return nil, failure
	}))
	switch {
	case res.Err != nil && w.status == 0:
		if notWaitedOut(res.Err) {
			h.invalidate(req, r.at, http.StatusOK, nil)
		}
		h.refuse(w.ResponseWriter, res.Err)
	case !returned:
		h.runtime.Logger().Error("a response was broken off", "error", res.Err)
		panic(http.ErrAbortHandler)
	default:
		h.invalidate(req, r.at, w.status, w.Header())
	}
}

// watcher notes the status that a handler sends.
type watcher struct {
	http.ResponseWriter
	status int
	begun  func()
}

func (w *watcher) begin(status int) {
	if w.status != 0 || isInterim(status) {
		return
	}
	if w.status = status; w.begun != nil {
		w.begun()
	}
}

func isInterim(status int) bool {
	return status < http.StatusOK && status != http.StatusSwitchingProtocols
}

func (w *watcher) WriteHeader(status int) {
	w.begin(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(b []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(b)
}

func (w *watcher) Flush() {
	w.begin(http.StatusOK)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // http.Flusher has no error to give
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}

// Unwrap serves [http.ResponseController].
func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }
