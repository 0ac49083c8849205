package seawallhttp

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/seawall/seawall/internal/httpcache"
	"github.com/seawall/seawall/modules"
)

// exchange is the loader of one call. What it gives the engine is fit for other
// callers. The origin's real response, with its cookies and its open body, goes
// round the engine to this caller alone, or is closed.
type exchange struct {
	*request
	// shared says that other callers may get the result.
	shared bool
	// sent and failure concern the attempts so far, which never overlap.
	sent    bool
	failure error

	mu   sync.Mutex
	own  *reply
	left bool
}

// reply is what one attempt got.
type reply struct {
	*http.Response
	body *body
	// held is the response as the engine knows it, and whole says that it has
	// the body, which Response then has no longer.
	held  *httpcache.Response
	whole bool
	// stale says that there was a copy, and stored that this one takes its place.
	stale, stored bool
}

// serve returns the call's result, and the reply if that is the answer.
func (x *exchange) serve(ctx context.Context, call modules.Call) (modules.Result, *reply) {
	res := x.call(ctx, call, x)
	x.mu.Lock()
	own := x.own
	x.own, x.left = nil, true
	x.mu.Unlock()
	if own == nil {
		return res, nil
	}
	if res.Value == own.held || res.Err != nil && res.Outcome != modules.OutcomeCanceled {
		return res, own
	}
	own.body.Close()
	return res, nil
}

// hold keeps a reply for the caller in place of the last.
func (x *exchange) hold(next *reply) {
	x.mu.Lock()
	unwanted := next
	if !x.left {
		unwanted, x.own = x.own, next
	}
	x.mu.Unlock()
	if unwanted != nil {
		unwanted.body.Close()
	}
}

// Load makes one attempt.
func (x *exchange) Load(ctx context.Context, call modules.Call) (any, error) {
	if x.sent && hasBody(x.out) && x.out.GetBody == nil {
		return nil, x.failure
	}
	x.hold(nil)
	attempt := modules.AttemptFrom(ctx)
	if x.shared && call.Key != x.path {
		attempt.Tag(x.path)
	}
	var old *httpcache.Response
	if call.Copy != nil {
		if c, ok := call.Copy.Value.(*httpcache.Response); ok && c.Suits(x.out.Header) {
			old = c
		}
	}
	got, err := x.fetch(ctx, old)
	if err != nil {
		x.failure = err
		return nil, err
	}
	defer x.hold(got)

	if x.failure = x.failureOf(got.StatusCode, got.Header, x.showable(got)); x.failure != nil {
		return nil, x.failure
	}
	if got.whole && x.mayShare(got) {
		got.stored = x.limitLifetime(attempt, got.held)
		return got.held, nil
	}
	attempt.NoShare()
	if old != nil && x.supersedes(got) {
		x.report(x.binding.Invalidate(ctx, call.Key))
	}
	if err := mistakeOf(got.held.Status); err != nil {
		return nil, err
	}
	return got.held, nil
}

// fetch asks the origin, and reads the body if others may need it.
func (x *exchange) fetch(ctx context.Context, old *httpcache.Response) (*reply, error) {
	link := linkTo(ctx)
	req, err := x.outgoing(link.ctx)
	if err != nil {
		link.end()
		return nil, modules.Permanent(err)
	}
	conditional := old != nil && old.Condition(req.Header)
	resp, err := x.origin(req, x.route) //nolint:bodyclose // the reply owns it
	if err != nil {
		link.end()
		return nil, err
	}
	got := &reply{Response: resp, body: newBody(resp.Body, link), stale: old != nil}
	if conditional && resp.StatusCode == http.StatusNotModified {
		got.held, got.whole = old.Renewed(resp.Header, x.out.Header, time.Now()), true
		got.body.Close()
		return got, nil
	}
	got.held = httpcache.New(resp.StatusCode, resp.Header, x.out.Header, time.Now())
	// A failure is read too, so that its connection outlives it.
	if x.fails(resp.StatusCode, resp.Header) || x.mayShare(got) {
		err = x.buffer(ctx, got, old != nil)
	}
	if err == nil && !got.whole && !link.detach() {
		err = context.Cause(ctx)
	}
	if err != nil {
		got.body.Close()
		return nil, err
	}
	return got, nil
}

func (x *exchange) outgoing(ctx context.Context) (req *http.Request, err error) {
	req = x.out.Clone(ctx)
	if x.sent && hasBody(req) {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, fmt.Errorf("seawallhttp: cannot send the request's body again: %w", err)
		}
	}
	x.sent = true
	return req, nil
}
