package seawallhttp

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/seawall/seawall/internal/httpcache"
	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/modules/httprule"
)

// request is a copy of a caller's request, since a load may outlive its caller.
// Nothing changes it once a call has begun.
type request struct {
	*route
	match *httprule.Match[*route]
	at    location
	out   http.Request
	url   url.URL
	wants httpcache.Directives

	// These are set for reads alone.
	path        string
	credentials []byte
}

func newRequest(req *http.Request, match *httprule.Match[*route], at location) *request {
	r := &request{route: match.Target, match: match, at: at, out: *req, url: *req.URL}
	r.out.URL, r.out.Header = &r.url, req.Header.Clone()
	// A server's visitors must not be able to overrule its policy.
	if r.side == httprule.SideClient || r.byHeaders() {
		r.wants = httpcache.ParseDirectives(req.Header)
	}
	return r
}

func (r *route) byHeaders() bool { return r.rule.Lifetime == httprule.LifetimeHeaders }

// isRead reports whether a copy or a fallback could answer, given that the
// request has no body.
func (r *request) isRead() bool {
	h := r.out.Header
	return (r.out.Method == http.MethodGet || r.out.Method == http.MethodHead || r.out.Method == "") &&
		!r.wants.NoStore && h["Upgrade"] == nil && h["If-Match"] == nil && h["If-Unmodified-Since"] == nil &&
		!strings.HasPrefix(h.Get("Accept"), eventStream)
}

// read answers from the cache, the origin or the policy's stand-ins.
//
// The request's key holds one variant of the response, whichever came first.
// If that does not suit, its Vary leads to the key of the one that does.
func (r *request) read(caller *http.Request) (*http.Response, error) {
	r.out.Cancel = nil //nolint:staticcheck // http.Client still sets it, and it would end a shared load
	r.path, r.credentials = r.pathKey(r.at), r.credentialsOf(caller)
	first := r.key()
	key := first
	for range 3 {
		x := &exchange{request: r, shared: r.shared}
		res, own := x.serve(caller.Context(), modules.Call{
			Op: modules.OpGet, Key: key, Judge: r.judge,
			CacheOnly: r.wants.OnlyIfCached, RequireFresh: r.wants.NoCache,
		})
		got, _ := res.Value.(*httpcache.Response)
		switch {
		case own != nil || got == nil || res.Source == modules.SourceFallback:
		case !got.Suits(r.out.Header):
			key = first + "~" + got.VariantOf(r.out.Header)
			continue
		case res.Source == modules.SourceOrigin && r.byHeaders() && !got.Reusable():
			return r.forward(caller) // it was good only for the caller who asked for it
		}
		return r.answer(caller, res, own)
	}
	return r.forward(caller) // the origin keeps changing its Vary
}

func (r *request) judge(c *modules.Copy) modules.Use {
	stored, ok := c.Value.(*httpcache.Response)
	switch {
	case !ok:
		return c.Use
	case !stored.Suits(r.out.Header):
		return modules.UseFresh // read wants only its Vary
	case r.byHeaders():
		return stored.Use(stored.Age+time.Since(c.Born), &r.wants, c.Use)
	case r.wants == httpcache.Directives{}:
		return c.Use
	}
	if held := time.Since(c.Born); !r.wants.Accept(stored.Age+held, c.Fresh-held) {
		return modules.UseNever
	}
	return c.Use
}

// forward takes a request through the guards alone.
func (r *request) forward(caller *http.Request) (*http.Response, error) {
	x := &exchange{request: r}
	call := r.guardedCall()
	if hasBody(caller) && caller.GetBody == nil {
		call.Retrying = true // the body can be sent only once
	}
	res, own := x.serve(caller.Context(), call)
	if !x.sent && hasBody(caller) {
		caller.Body.Close()
	}
	return r.answer(caller, res, own)
}

func (r *request) guardedCall() modules.Call {
	safe, h := isSafe(r.out.Method), r.out.Header
	return modules.Call{
		Op:         modules.OpDo,
		Idempotent: safe || h.Get("Idempotency-Key") != "" || h.Get("X-Idempotency-Key") != "",
		CacheOnly:  r.wants.OnlyIfCached,
		Deferred:   safe, // for ever: a read invalidates no tags
	}
}

// call runs a loader under the route's policy.
func (r *request) call(ctx context.Context, call modules.Call, load modules.Loader) modules.Result {
	if r.broken != nil {
		return modules.Fail(modules.OutcomePermanent, r.broken)
	}
	call.Arg, call.Load = r, load
	return r.binding.Serve(ctx, call)
}

// pathValue is [modules.Type.Param]. A hit that needs no value pays for none.
func pathValue(arg any, name string) (string, bool) {
	r := arg.(*request)
	return r.match.Value(r.at.path, name)
}
