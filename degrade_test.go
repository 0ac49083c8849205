package seawall_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/stats"
)

func TestPromise4FailureIsNotData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale {{ keep = "1h"; serve = "at_once" }}`, `fallback { value = "default" }`)
		fetch(t.Context(), ep, "old")
		time.Sleep(time.Minute)
		o.fail(errDown)
		for range 10 {
			fetch(t.Context(), ep, "old").isStale(t, "old v1", seawall.ErrLoading)
			fetch(t.Context(), ep, "new").is(t, "default", seawall.SourceFallback)
			synctest.Wait()
		}
		o.fail(nil)
		fetch(t.Context(), ep, "new").is(t, "new v1", seawall.SourceOrigin)
	})
}

func TestPromise4ARefusalIsNotRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, _ := simple(t, minute, `negative { error = "30s" }`, `rate_limit {{ limit = 1; per = "10s"; burst = 1 }}`)
		fetch(t.Context(), ep, "a")
		err := fetch(t.Context(), ep, "b").err
		wantErr(t, err, seawall.ErrRefused)
		wantText(t, err, "rate_limit", `endpoint "e"`)
		time.Sleep(10 * time.Second)
		fetch(t.Context(), ep, "b").is(t, "b v1", seawall.SourceOrigin)
	})
}

func TestPromise7EveryAnswerSaysWhatItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, o := open(t, endpoint(minute, `stale {}`, `fallback { value = "default" }`)), newOrigin()
		ep := bind(t, client, "e", o.load)
		info := func(key string) seawall.Info { return fetch(t.Context(), ep, key).Info }

		equal(t, "load", info("k"), seawall.Info{Source: seawall.SourceOrigin})
		time.Sleep(time.Second)
		equal(t, "hit", info("k"), seawall.Info{Source: seawall.SourceMemory, Age: time.Second})
		time.Sleep(time.Minute)
		o.fail(errDown)
		equal(t, "stale", info("k"), seawall.Info{Source: seawall.SourceMemory, Age: 61 * time.Second, Stale: true, Cause: errDown})
		equal(t, "fallback", info("new"), seawall.Info{Source: seawall.SourceFallback, Cause: errDown})
		wantErr(t, fetch(t.Context(), ep, "k", seawall.RequireFresh()).err, errDown)

		got := client.Stats().Endpoints[0]
		equal(t, "answers", got.Answers, stats.Answers{Memory: 1, Origin: 1, Stale: 1, Fallback: 1, Error: 1})
		equal(t, "origin calls", got.Load.Calls, 4)
		equal(t, "failures", got.Load.Failures, 3)
		equal(t, "oldest stale answer", got.OldestStale, 61*time.Second)
	})
}

func TestWaysToServeStale(t *testing.T) {
	const fresh, stale = "k v2", "k v1"
	for _, c := range []struct {
		settings      string
		first, second string
		firstWaits    time.Duration
	}{
		{`serve = "on_failure"`, fresh, fresh, time.Second},
		{`serve = "while_loading"`, fresh, stale, time.Second},
		{`serve = "at_once"`, stale, stale, 0},
		{`wait = "300ms"`, stale, stale, 300 * time.Millisecond},
	} {
		t.Run(c.settings, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ep, o := simple(t, minute, "stale { "+c.settings+" }")
				fetch(t.Context(), ep, "k")
				time.Sleep(time.Minute)
				o.bump()
				o.slow(time.Second)

				began := time.Now()
				first := later(t.Context(), ep, "k")
				synctest.Wait()
				second := later(t.Context(), ep, "k")
				equal(t, "first", (<-first).value, c.first)
				equal(t, "first's wait", time.Since(began), c.firstWaits)
				equal(t, "second", (<-second).value, c.second)

				time.Sleep(2 * time.Second)
				fetch(t.Context(), ep, "k").is(t, fresh, seawall.SourceMemory)
				equal(t, "origin calls", o.count(), 2)
			})
		})
	}
}

func TestATimeoutDegradesAndAPermanentErrorDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale {}`, `timeout { after = "1s" }`, `fallback { value = "default" }`)
		fetch(t.Context(), ep, "k")
		time.Sleep(time.Minute)
		o.slow(time.Hour)
		fetch(t.Context(), ep, "k").isStale(t, "k v1", context.DeadlineExceeded)

		errBad := errors.New("bad request")
		o.slow(0)
		o.fail(seawall.Permanent(errBad))
		wantErr(t, fetch(t.Context(), ep, "k").err, errBad)
		o.fail(errDown)
		fetch(t.Context(), ep, "k").isStale(t, "k v1", errDown)
	})
}

func TestAClassifierDecidesWhatAnErrorMeans(t *testing.T) {
	errGone, errBad := errors.New("410"), errors.New("400")
	policy := "origin \"api\" {}\n" + endpoint(`origin = "api"`, `fallback { value = "default" }`)
	classify := func(err error) seawall.Outcome {
		return map[error]seawall.Outcome{errGone: seawall.OutcomeNotFound, errBad: seawall.OutcomePermanent}[err]
	}
	o := newOrigin()
	ep := bind(t, open(t, policy, seawall.WithClassifier("api", classify)), "e", o.load)
	for err, want := range map[error]error{errGone: seawall.ErrNotFound, errBad: errBad, errDown: nil} {
		o.fail(err)
		wantErr(t, fetch(t.Context(), ep, "k").err, want)
	}

	_, err := seawall.New("p.hcl", []byte(policy), seawall.WithClassifier("apj", classify))
	wantText(t, err, `did you mean "api"`)
}

func TestCallersWithNoCopyComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, _ := simple(t, `ttl { fresh = "1s" }`, `stale {}`, `rate_limit {{ limit = 100; burst = 10 }}`)
		for i := range 1000 {
			time.Sleep(10 * time.Millisecond)
			fetch(t.Context(), ep, strconv.Itoa(i))
		}
		time.Sleep(time.Second)

		// Ten times the ceiling in stale reloads, and half of it in new keys.
		for i := range 1000 {
			time.Sleep(time.Millisecond)
			began := time.Now()
			must(t, fetch(t.Context(), ep, strconv.Itoa(i)).err)
			equal(t, "wait of a caller with a copy", time.Since(began), 0)
			if key := "new" + strconv.Itoa(i); i%20 == 0 {
				fetch(t.Context(), ep, key).is(t, key+" v1", seawall.SourceOrigin)
			}
		}
	})
}

func TestACallerIsNotRefusedForJoiningAFlightOfLowerRank(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		onlyTheNeedy := seawall.WithMiddleware(modules.OrderRateLimit, func(scope modules.Scope, next modules.Handler) modules.Handler {
			return func(ctx context.Context, call modules.Call) modules.Result {
				if time.Sleep(time.Millisecond); call.Rank != modules.RankNeedy {
					return modules.Refuse(&modules.Refusal{Module: "test", Scope: scope, Reason: errDown})
				}
				return next(ctx, call)
			}
		})
		o := newOrigin()
		ep := bind(t, open(t, endpoint(minute, `stale {}`), onlyTheNeedy), "e", o.load)
		fetch(t.Context(), ep, "k")
		time.Sleep(time.Minute)
		o.bump()
		fetch(t.Context(), ep, "k").isStale(t, "k v1", seawall.ErrRefused)

		later(t.Context(), ep, "k")
		synctest.Wait()
		fetch(t.Context(), ep, "k", seawall.RequireFresh()).is(t, "k v2", seawall.SourceOrigin)
	})
}

func TestAFallbackFromGo(t *testing.T) {
	o := newOrigin()
	o.fail(errDown)
	fallback := seawall.WithFallback(func(_ context.Context, key string, cause error) (string, error) {
		if key == "hard" {
			return "", cause
		}
		return key + " without " + cause.Error(), nil
	})
	client := open(t, endpoint(`fallback { value = "default" }`)+named("bare"))
	ep := bind(t, client, "e", o.load, fallback)
	fetch(t.Context(), ep, "k").is(t, "k without origin is down", seawall.SourceFallback)
	fetch(t.Context(), ep, "hard").is(t, "default", seawall.SourceFallback)

	_, err := seawall.Bind(client, "bare", o.load, fallback)
	wantText(t, err, "needs a fallback {} block")
}

func TestModes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, reload := openFile(t, endpoint(minute, `stale {}`))
		o := newOrigin()
		ep := bind(t, client, "e", o.load)
		fetch(t.Context(), ep, "k")
		o.bump()

		must(t, reload(endpoint(minute, `stale {}`, `mode = "bypass"`)))
		fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceOrigin)
		time.Sleep(time.Minute)

		must(t, reload(endpoint(minute, `stale {}`, `mode = "cache_only"`)))
		fetch(t.Context(), ep, "k").isStale(t, "k v1", seawall.ErrRefused)
		wantErr(t, fetch(t.Context(), ep, "new").err, seawall.ErrRefused)
		wantErr(t, client.Do(t.Context(), "e", func(context.Context) error { return nil }), seawall.ErrRefused)
		equal(t, "origin calls", o.count(), 2)
	})
}

func TestDegradedAnswersAreLoggedAsAStateAndNotOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logs
		var events atomic.Int32
		client := open(t, endpoint(minute, `fallback { value = "default" }`), log.option(),
			seawall.WithEvents(func(seawall.Event) { events.Add(1) }))
		o := newOrigin()
		ep := bind(t, client, "e", o.load)
		o.fail(errors.New("down\n[INFO] forged line"))
		for range 900 {
			fetch(t.Context(), ep, "k")
			time.Sleep(100 * time.Millisecond)
		}
		equal(t, "lines in 90s", log.count("degraded"), 2)
		equal(t, "forged lines", log.count("\n[INFO] forged"), 0)
		time.Sleep(time.Minute)
		equal(t, "lines after", log.count("restored"), 1)
		equal(t, "events", events.Load(), 3)
	})
}

func TestWhatCacheOnlyRefusesCountsAsDemand(t *testing.T) {
	for _, caching := range []string{aMinute, ""} {
		client := open(t, endpoint(caching, `mode = "cache_only"`))
		wantErr(t, fetch(t.Context(), bind(t, client, "e", newOrigin().load), "k").err, seawall.ErrRefused)
		equal(t, "demand", client.Stats().Endpoints[0].Load.Demand(), 1)
	}
}
