package seawallsql

import (
	"context"
	"sync"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules"
)

type (
	endpointKey struct{}
	freshKey    struct{}
	observerKey struct{}
)

// WithEndpoint sends the statements made with the context to an endpoint,
// whatever their comments say. They fail if the policy has no such endpoint.
func WithEndpoint(ctx context.Context, endpoint string) context.Context {
	return context.WithValue(ctx, endpointKey{}, endpoint)
}

// RequireFresh makes the queries of the context fail rather than return stale
// rows or a fallback.
func RequireFresh(ctx context.Context) context.Context {
	return context.WithValue(ctx, freshKey{}, true)
}

// Observe returns a context, and a function that says what the answer to its
// last query was. A degraded answer is not replaced by a later, sound one, so
// one context can watch all the queries of a page. The Info is zero until a
// statement has been answered under the policy.
func Observe(ctx context.Context) (context.Context, func() seawall.Info) {
	o := &observer{}
	o.outer, _ = ctx.Value(observerKey{}).(*observer)
	return context.WithValue(ctx, observerKey{}, o), func() seawall.Info {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.info
	}
}

type observer struct {
	outer *observer
	mu    sync.Mutex
	info  seawall.Info
}

// report tells the context's observers of an answer.
func report(ctx context.Context, res *modules.Result) {
	for o, _ := ctx.Value(observerKey{}).(*observer); o != nil; o = o.outer {
		info := seawall.Info{Source: res.Source, Stale: res.Stale, Cause: res.Cause}
		if !res.Born.IsZero() {
			info.Age = time.Since(res.Born)
		}
		o.mu.Lock()
		if degraded(info) || !degraded(o.info) {
			o.info = info
		}
		o.mu.Unlock()
	}
}

func degraded(info seawall.Info) bool { return info.Stale || info.Source == seawall.SourceFallback }
