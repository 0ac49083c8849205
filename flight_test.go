package seawall_test

import (
	"context"
	"net/url"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

const minute = `ttl { fresh = "1m" }`

func TestPromise2OneLoadInAnInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute)
		o.slow(time.Second)
		var waiters []<-chan answer
		for range 1000 {
			waiters = append(waiters, later(t.Context(), ep, "k"))
		}
		for _, w := range waiters {
			(<-w).is(t, "k v1", seawall.SourceOrigin)
		}
		equal(t, "origin calls", o.count(), 1)
	})
}

func TestTheFirstCallerLeavingFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type traceKey struct{}
		ep, o := simple(t, minute)
		o.onLoad(func(ctx context.Context, _ string) { equal(t, "context value", ctx.Value(traceKey{}), "a") })
		release := o.hold()
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), traceKey{}, "a"))
		a := later(ctx, ep, "k")
		synctest.Wait()
		b := later(t.Context(), ep, "k")
		synctest.Wait()

		cancel()
		wantErr(t, (<-a).err, context.Canceled)
		release()
		(<-b).is(t, "k v1", seawall.SourceOrigin)
		equal(t, "origin calls", o.count(), 1)
	})
}

func TestALoaderThatPanicsOrExitsHoldsNobody(t *testing.T) {
	for want, end := range map[string]func(){"panic: boom": func() { panic("boom") }, "ended its goroutine": runtime.Goexit} {
		synctest.Test(t, func(t *testing.T) {
			ep, o := simple(t, minute, `concurrency { max = 1 }`)
			o.onLoad(func(context.Context, string) {
				time.Sleep(time.Second)
				end()
			})
			var waiters []<-chan answer
			for range 10 {
				waiters = append(waiters, later(t.Context(), ep, "k"))
			}
			for _, w := range waiters {
				wantText(t, (<-w).err, want)
			}
			o.onLoad(nil)
			fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceOrigin)
		})
	}
}

func TestALoaderThatIgnoresItsContextHoldsNobodyPastTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute)
		stuck := make(chan struct{})
		defer close(stuck)
		o.onLoad(func(context.Context, string) { <-stuck })
		began := time.Now()
		wantErr(t, fetch(t.Context(), ep, "k").err, context.DeadlineExceeded)
		equal(t, "wait", time.Since(began), 30*time.Second)
		o.onLoad(nil)
		fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceOrigin)
	})
}

func TestCoalesceScopes(t *testing.T) {
	for _, c := range []struct {
		lines []string
		want  int
	}{
		{nil, 5},
		{[]string{`coalesce { scope = "instance" }`}, 1},
		{[]string{minute, `coalesce { scope = "none" }`}, 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			ep, o := simple(t, c.lines...)
			o.slow(time.Second)
			var waiters []<-chan answer
			for range 5 {
				waiters = append(waiters, later(t.Context(), ep, "k"))
			}
			for _, w := range waiters {
				(<-w).is(t, "k v1", seawall.SourceOrigin)
			}
			equal(t, endpoint(c.lines...), o.count(), c.want)
		})
	}
}

func TestACancelledCallerGetsNeitherStaleNorDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale {}`, `fallback { value = "default" }`)
		fetch(t.Context(), ep, "old")
		time.Sleep(2 * time.Minute)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for _, key := range []string{"old", "new"} {
			a := fetch(ctx, ep, key)
			wantErr(t, a.err, context.Canceled)
			equal(t, "info", a.Info, seawall.Info{})
		}
		equal(t, "origin calls", o.count(), 1)
	})
}

func TestALoaderThatAsksForItsOwnKeyIsToldSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ep *seawall.Endpoint[string, string]
		ep = bind(t, open(t, endpoint(minute)), "e", func(ctx context.Context, key string) (string, error) {
			return ep.Get(ctx, key)
		})
		wantText(t, fetch(t.Context(), ep, "k").err, "the key that it is loading")
	})
}

func TestCloseEndsLoadsAndLaterCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, o := open(t, endpoint(minute)), newOrigin()
		ep := bind(t, client, "e", o.load)
		fetch(t.Context(), ep, "cached")
		o.hold()
		waiter := later(t.Context(), ep, "k")
		synctest.Wait()

		must(t, client.Close())
		wantErr(t, (<-waiter).err, seawall.ErrClosed)
		wantErr(t, fetch(t.Context(), ep, "cached").err, seawall.ErrClosed)
		wantErr(t, ep.Invalidate(t.Context(), "k"), seawall.ErrClosed)
		wantErr(t, client.Do(t.Context(), "e", func(context.Context) error { return nil }), seawall.ErrClosed)
		must(t, client.Close())
	})
}

func TestAPolicysTimeoutIsToldFromTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, `timeout { after = "1s" }`)
		o.slow(time.Hour)
		err := fetch(t.Context(), ep, "k").err
		wantErr(t, err, seawall.ErrTimeout)
		wantErr(t, err, context.DeadlineExceeded)
		wantText(t, err, `endpoint "e"`)
		equal(t, "a timeout to net/url", (&url.Error{Err: err}).Timeout(), true)

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		equal(t, "the caller's own", fetch(ctx, ep, "k").err, context.DeadlineExceeded)
	})
}
