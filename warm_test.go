package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules"
)

func TestWarmLoadsKeysFromThePolicyAndFromCodeBeforeItIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin()
		o.slow(time.Second)
		client := open(t, endpoint(anHour, `warm {{keys = ["a", "b"]; parallel = 2}}`))
		equal(t, "ready before Bind", client.Stats().Ready, false)
		ep := bind(t, client, "e", o.load, seawall.WithWarmKeys(func(context.Context) ([]string, error) { return []string{"c"}, nil }))

		early, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		wantErr(t, client.Ready(early), context.DeadlineExceeded)
		equal(t, "progress", fmt.Sprint(gaugeOf(t, client, "warm", "start_loaded"), "/", gaugeOf(t, client, "warm", "start_loads")), "2/3")
		must(t, client.Ready(t.Context()))
		for _, key := range []string{"a", "b", "c"} {
			fetch(t.Context(), ep, key).is(t, key+" v1", seawall.SourceMemory)
		}
		must(t, client.Close())
		wantErr(t, client.Ready(t.Context()), seawall.ErrClosed)
	})
}

// The admin API asks for statistics before the first policy is in force.
func TestAnAdminBlockDoesNotMakeAClientReadyEarly(t *testing.T) {
	client := open(t, `admin { listen = "127.0.0.1:0" }`+"\n"+endpoint(anHour, `warm { keys = ["a"] }`))
	equal(t, "ready before Bind", client.Stats().Ready, false)
}

func TestASecondInstanceWarmsFromTheStore(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.pair(anHour, `warm { keys = ["a", "b"] }`)
		must(t, a.client.Ready(t.Context()))
		must(t, b.client.Ready(t.Context()))
		b.read("a").is(t, "a v1", seawall.SourceMemory)
		equal(t, "origin calls", f.origin.count(), 2)
	})
}

func TestWarmingStaysWithinTheCeilingAndBehindCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin()
		client := open(t, endpoint(anHour, `warm {}`, `rate_limit {{limit = 20; burst = 4; wait = "0s"}}`))
		ep := bind(t, client, "e", o.load, seawall.WithWarmKeys(func(context.Context) (keys []string, _ error) {
			for i := range 100 {
				keys = append(keys, fmt.Sprint(i))
			}
			return keys, nil
		}))
		for i := range 20 {
			time.Sleep(100 * time.Millisecond)
			must(t, fetch(t.Context(), ep, fmt.Sprint("caller", i)).err)
		}
		if n := o.count(); n > 2*20+4 {
			t.Errorf("got %d origin calls in 2s", n)
		}
		time.Sleep(8 * time.Second)
		equal(t, "origin calls", o.count(), 120)
	})
}

func TestAFailingOriginHoldsReadinessNoLongerThanTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, began := newOrigin(), time.Now()
		o.fail(errDown)
		client := open(t, endpoint(anHour, `fallback { value = "none" }`, `warm {{keys = ["a"]; wait = "2s"}}`))
		ep := bind(t, client, "e", o.load)
		must(t, client.Ready(t.Context()))
		equal(t, "the wait", time.Since(began), 2*time.Second)
		o.fail(nil)
		time.Sleep(5 * time.Second)
		fetch(t.Context(), ep, "a").is(t, "a v1", seawall.SourceMemory)
	})
}

func TestAKeyThatCannotBeWarmedIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin()
		o.fail(errRejected)
		client := open(t, endpoint(anHour, `warm { keys = ["a"] }`))
		bind(t, client, "e", o.load)
		must(t, client.Ready(t.Context()))
		equal(t, "trouble", blockOf(t, client, "warm").Trouble, `1 of 1 loads at the start failed; key "a": the price is negative.`)
		equal(t, "origin calls", o.count(), 1)
	})
}

func TestAReloadWarmsNewKeysAndLeavesTheClientReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin()
		o.slow(time.Second)
		client, reload := openFile(t, endpoint(anHour))
		ep := bind(t, client, "e", o.load)
		must(t, client.Ready(t.Context()))
		for _, step := range []struct {
			keys  string
			calls int
		}{{`["a"]`, 1}, {`["a"]`, 1}, {`["b"]`, 2}} {
			must(t, ep.Invalidate(t.Context(), "a"))
			must(t, reload(endpoint(anHour, "warm { keys = "+step.keys+" }")))
			equal(t, "ready", client.Stats().Ready, true)
			time.Sleep(2 * time.Second)
			equal(t, "origin calls", o.count(), step.calls)
		}
	})
}

func TestMistakesInWarming(t *testing.T) {
	load := func(_ context.Context, id int) (int, error) { return id, nil }
	_, err := seawall.Bind(open(t, endpoint(anHour, `warm { keys = [1, "two"] }`)), "e", load)
	wantText(t, err, "policy.hcl:", `"two", which is not a key`)
	_, err = seawall.Bind(open(t, endpoint(anHour)), "e", load, seawall.WithWarmKeys(func(context.Context) ([]int, error) { return nil, nil }))
	wantText(t, err, "WithWarmKeys needs a warm {} block")
}

func TestOneQueryPrimesTheFleetButUndoesNoInvalidation(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		tags := `tags {{add = ["t:{key}"]; invalidate = ["t:{key}"]}}`
		b := f.join(anHour, tags)
		b.read("fresh")
		a := f.start(endpoint(anHour, tags, `warm {}`))
		a.Endpoint = bind(t, a.client, "e", f.origin.load, seawall.WithWarmValues(func(context.Context) (map[string]string, error) {
			time.Sleep(2 * time.Second)
			return map[string]string{"plain": "row", "fresh": "row", "changed": "row", "tagged": "row"}, nil
		}))
		time.Sleep(time.Second)
		must(t, b.Invalidate(t.Context(), "changed"))
		must(t, b.client.InvalidateTags(t.Context(), "t:tagged"))
		must(t, a.client.Ready(t.Context()))
		synctest.Wait()

		equal(t, "origin calls", a.client.Stats().Endpoints[0].Load.Calls, 1)
		a.read("plain").is(t, "row", seawall.SourceMemory)
		b.read("plain").is(t, "row", seawall.SourceStore)
		a.read("fresh").is(t, "fresh v1", seawall.SourceMemory)
		a.read("changed").is(t, "changed v1", seawall.SourceOrigin)
		b.read("tagged").is(t, "tagged v1", seawall.SourceOrigin)

		time.Sleep(time.Hour - time.Second) // the hour counts from the query's start
		b.read("plain").is(t, "plain v1", seawall.SourceOrigin)
	})
}

func TestTheMostReadKeysStayFreshForOneLoadInTheFleet(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		var hot, cold atomic.Int32
		f.origin.onLoad(func(_ context.Context, key string) {
			if key == "hot" {
				hot.Add(1)
			} else {
				cold.Add(1)
			}
		})
		var members []*member
		for range 3 {
			m := f.join(`ttl { fresh = "10s" }`, `warm {{top = 1; every = "2s"}}`)
			for _, key := range []string{"cold1", "hot", "hot", "hot", "cold2"} {
				m.read(key)
			}
			members = append(members, m)
			time.Sleep(300 * time.Millisecond)
		}
		for range 40 {
			time.Sleep(time.Second)
			for _, m := range members {
				m.read("hot").is(t, "hot v1", seawall.SourceMemory)
			}
		}
		equal(t, "loads of the others", cold.Load(), 2)
		if n := hot.Load(); n > 6 {
			t.Errorf("got %d loads of the top key in four lifetimes", n)
		}

		time.Sleep(30 * time.Second)
		before := hot.Load()
		time.Sleep(30 * time.Second)
		equal(t, "loads once nobody reads it", hot.Load(), before)
	})
}

func TestAReloadLeavesNoStartOpenForAnAdapter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := endpoint(anHour, `warm { keys = ["a"] }`)
		client, reload := openFile(t, text)
		client.Runtime().Expect(modules.Type{Value: reflect.TypeFor[int]()}, func(modules.Section) bool { return true })
		must(t, reload(text))
		bind(t, client, "e", newOrigin().load)
		synctest.Wait()
		equal(t, "state", blockOf(t, client, "warm").State, "done")
		equal(t, "ready", client.Stats().Ready, true)
	})
}

func TestAPanicAroundAWarmQueryIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := open(t, endpoint(anHour, `warm {}`), seawall.WithClassifier("e", func(error) seawall.Outcome { panic("in the classifier") }))
		bind(t, client, "e", newOrigin().load,
			seawall.WithWarmValues(func(context.Context) (map[string]string, error) { return nil, errors.New("down") }))
		must(t, client.Ready(t.Context()))
		equal(t, "trouble", blockOf(t, client, "warm").Trouble, "1 of 1 loads at the start failed; the query: panic: in the classifier.")
	})
}
