// Package seawallhttp puts a Seawall policy around an HTTP client, with
// [Transport], or in front of an HTTP handler, with [Handler]. The policy's
// http blocks say which requests belong to which endpoint.
package seawallhttp

import (
	"net/http"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules/httprule"
)

// Transport sends requests through next under the client's policy, and follows
// its reloads. A nil next means [http.DefaultTransport]. Requests that match no
// http block pass straight through.
//
// When the origin fails and there is no stale copy or fallback to give, the
// caller gets the origin's own response or error. A request that a guard
// refuses gets an error that matches [seawall.ErrRefused].
//
// Add credentials outside the transport, not in next, so that it can keep one
// user's responses from another.
func Transport(client *seawall.Client, next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	send := func(req *http.Request, _ *route) (*http.Response, error) { return next.RoundTrip(req) }
	return &transport{router: newRouter(client.Runtime(), httprule.SideClient, send), next: next}
}

type transport struct {
	*router
	next http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	at := locate(req.URL.Scheme, req.URL.Host, req.URL)
	resp, err := t.dispatch(req, at)
	if err == nil {
		t.invalidate(req, at, resp.StatusCode, resp.Header)
	} else if notWaitedOut(req, err) {
		t.invalidate(req, at, http.StatusOK, nil)
	}
	return resp, err
}

func (t *transport) dispatch(req *http.Request, at location) (*http.Response, error) {
	match := t.match(req.Method, at)
	if match == nil {
		return t.next.RoundTrip(req)
	}
	r := newRequest(req, match, at)
	if hasBody(req) || !r.isRead() {
		return r.detach().forward(req)
	}
	return r.read()
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach next.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }
