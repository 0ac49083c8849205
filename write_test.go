package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/stats"
)

// rowStore is an origin that can be written to.
type rowStore struct {
	mu    sync.Mutex
	rows  map[string]string
	saves []string // "KEY=VALUE", as they were applied
	tries int
	// before and after run around each save, and may fail it.
	before, after func(ctx context.Context, key, value string) error
}

func newRowStore() *rowStore { return &rowStore{rows: map[string]string{}} }

func (r *rowStore) load(_ context.Context, key string) (string, error) {
	if value := r.row(key); value != "" {
		return value, nil
	}
	return "", seawall.ErrNotFound
}

func (r *rowStore) save(ctx context.Context, key, value string) error {
	var before, after func(context.Context, string, string) error
	r.with(func() { before, after, r.tries = r.before, r.after, r.tries+1 })
	if before != nil {
		if err := before(ctx, key, value); err != nil {
			return err
		}
	}
	r.with(func() { r.rows[key], r.saves = value, append(r.saves, key+"="+value) })
	if after != nil {
		return after(ctx, key, value)
	}
	return nil
}

func (r *rowStore) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rowStore) row(key string) (value string) {
	r.with(func() { value = r.rows[key] })
	return value
}

func (r *rowStore) history() (saves string) {
	r.with(func() { saves = strings.Join(r.saves, " ") })
	return saves
}

func (r *rowStore) counts() (saves, tries int) {
	r.with(func() { saves, tries = len(r.saves), r.tries })
	return saves, tries
}

func (r *rowStore) onSave(f func(ctx context.Context, key, value string) error) {
	r.with(func() { r.before = f })
}

func (r *rowStore) fail(err error) {
	r.onSave(func(context.Context, string, string) error { return err })
}

// stall holds the saves that begin from now on, until resume.
func (r *rowStore) stall() (resume func()) {
	gate := make(chan struct{})
	r.onSave(func(ctx context.Context, _, _ string) error {
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { close(gate) }
}

// writer adds an instance whose endpoint "e" reads and writes the rows.
func (f *fleet) writer(rows *rowStore, lines ...string) *member {
	f.t.Helper()
	m := f.start(endpoint(lines...))
	m.Endpoint = bind(f.t, m.client, "e", rows.load, seawall.WithSave(rows.save))
	synctest.Wait()
	return m
}

func (m *member) put(t testing.TB, key, value string) {
	t.Helper()
	must(t, m.Set(t.Context(), key, value))
	synctest.Wait()
}

// blockOf returns the state of a block of the policy's first endpoint.
func blockOf(t testing.TB, c *seawall.Client, name string) stats.Module {
	t.Helper()
	for _, m := range c.Stats().Endpoints[0].Modules {
		if m.Name == name {
			return m
		}
	}
	t.Fatalf("no %s block", name)
	return stats.Module{}
}

func gaugeOf(t testing.TB, c *seawall.Client, block, name string) int {
	t.Helper()
	for _, m := range blockOf(t, c, block).Metrics {
		if m.Name == name {
			return int(m.Value)
		}
	}
	t.Fatalf("no metric %s in %s", name, block)
	return 0
}

const (
	anHour       = `ttl { fresh = "1h" }`
	writeThrough = `write { mode = "through" }`
)

func TestSetInvalidatesAlsoWhenTheOutcomeIsUnknown(t *testing.T) {
	for name, outcome := range map[string]error{
		"success": nil, "failure": errDown, "timeout": context.DeadlineExceeded,
		"a nested refusal": &seawall.Refusal{Module: "rate_limit", Reason: errDown},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				rows := newRowStore()
				a, b := f.writer(rows, anHour), f.writer(rows, anHour)
				a.put(t, "k", "1")
				b.read("k").is(t, "1", seawall.SourceOrigin)
				rows.after = func(context.Context, string, string) error { return outcome }
				wantErr(t, a.Set(t.Context(), "k", "2"), outcome)
				synctest.Wait()
				b.read("k").is(t, "2", seawall.SourceOrigin)
			})
		})
	}
}

func TestARefusedSetLeavesTheCacheAlone(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		a := f.writer(rows, anHour, writeThrough, `rate_limit {{limit = 1; per = "1h"}}`)
		a.put(t, "k", "1")
		wantErr(t, a.Set(t.Context(), "k", "2"), seawall.ErrRefused)
		a.read("k").is(t, "1", seawall.SourceMemory)
	})
}

func TestAWriteThatBeganDoesNotCountAsRefused(t *testing.T) {
	client := open(t, endpoint()+named("audit", `breaker { force = "open" }`))
	audit := func(ctx context.Context) error {
		return client.Do(ctx, "audit", func(context.Context) error { return nil })
	}
	ep := bind[string, string](t, client, "e", nil, seawall.WithSave(func(ctx context.Context, _, _ string) error { return audit(ctx) }))
	counter, err := seawall.BindCounter(client, "e", nil, func(ctx context.Context, _ string, _ seawall.Delta) error { return audit(ctx) })
	must(t, err)
	for _, err := range []error{ep.Set(t.Context(), "k", "v"), counter.Add(t.Context(), "k", 1)} {
		wantText(t, err, "the write began", "refused by breaker")
		equal(t, "matches ErrRefused", errors.Is(err, seawall.ErrRefused), false)
	}
}

func TestASecondWriteReplacesTheFirstInEveryTier(t *testing.T) {
	check := func(t *testing.T, writer, reader *seawall.Endpoint[string, string]) {
		for _, value := range []string{"1", "2"} {
			must(t, writer.Set(t.Context(), "k", value))
			equal(t, "the writer's read", fetch(t.Context(), writer, "k").value, value)
			synctest.Wait()
			equal(t, "another's read", fetch(t.Context(), reader, "k").value, value)
		}
	}
	for _, mode := range []string{"invalidate", "through", "behind"} {
		block := fmt.Sprintf("write { mode = %q }", mode)
		for _, lines := range [][]string{{block}, {block, anHour}} {
			t.Run(strings.Join(lines, " "), func(t *testing.T) {
				inFleet(t, func(t *testing.T, f *fleet) {
					rows := newRowStore()
					check(t, f.writer(rows, lines...).Endpoint, f.writer(rows, lines...).Endpoint)
					if mode != "behind" {
						alone := bind(t, open(t, endpoint(lines...)), "e", rows.load, seawall.WithSave(rows.save))
						check(t, alone, alone)
					}
				})
			})
		}
	}
}

func TestWriteThroughCachesForTheWholeFleet(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		a, b := f.writer(rows, anHour, writeThrough), f.writer(rows, anHour, writeThrough)
		for _, value := range []string{"1", "2"} {
			a.put(t, "k", value)
			a.read("k").is(t, value, seawall.SourceMemory)
			b.read("k").is(t, value, seawall.SourceStore)
		}
		rows.fail(errDown)
		wantErr(t, a.Set(t.Context(), "k", "3"), errDown)
		a.read("k").is(t, "2", seawall.SourceOrigin)
	})
}

func TestWriteThroughWithoutRedisSavesAndInvalidates(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		a, b := f.writer(rows, anHour, writeThrough), f.writer(rows, anHour, writeThrough)
		b.put(t, "k", "1")
		a.cut()
		a.put(t, "k", "2")
		a.read("k").is(t, "2", seawall.SourceOrigin)
		a.mend()
		equal(t, "the other's read", b.read("k").value, "2")
	})
}

// Saves take their time before and after the origin applies them, so that they
// begin, apply and end in every order.
func TestConcurrentWriteThroughNeverDisagreesWithTheOrigin(t *testing.T) {
	dawdle := func(context.Context, string, string) error {
		time.Sleep(time.Duration(rand.N(4)) * time.Millisecond)
		return nil
	}
	race := func(t *testing.T, rows *rowStore, rounds int, instances ...*seawall.Endpoint[string, string]) {
		rows.before, rows.after = dawdle, dawdle
		for round := range rounds {
			var wg sync.WaitGroup
			for i, ep := range instances {
				wg.Go(func() {
					time.Sleep(time.Duration(rand.N(10)) * time.Millisecond)
					if err := ep.Set(t.Context(), "k", fmt.Sprint(round, "/", i)); err != nil {
						t.Error(err)
					}
				})
				wg.Go(func() {
					time.Sleep(time.Duration(rand.N(15)) * time.Millisecond)
					fetch(t.Context(), ep, "k")
				})
			}
			wg.Wait()
			synctest.Wait()
			for _, ep := range instances {
				equal(t, "a read after the writes", fetch(t.Context(), ep, "k").value, rows.row("k"))
			}
		}
	}
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		join := func() *seawall.Endpoint[string, string] { return f.writer(rows, anHour, writeThrough).Endpoint }
		race(t, rows, 25, join(), join(), join())

		rows = newRowStore()
		alone := bind(t, open(t, endpoint(anHour, writeThrough)), "e", rows.load, seawall.WithSave(rows.save))
		race(t, rows, 300, alone, alone, alone)
	})
}

func TestMistakesInAQueuesPolicy(t *testing.T) {
	const store = `store "redis" { url = "redis://127.0.0.1:1" }` + "\n"
	for policy, want := range map[string]string{
		endpoint(`write { mode = "behind" }`):                        `needs a store "redis" block`,
		endpoint(`counter {}`):                                       `needs a store "redis" block`,
		store + endpoint(`write {{mode = "behind"; store = "own"}}`): `no store "redis" "own" block`,
		store + endpoint(`write { flush = "0s" }`):                   "flush must be",
		store + endpoint(`counter { max_pending = 0 }`):              "max_pending must be",
	} {
		_, err := seawall.New("p.hcl", []byte(policy), seawall.WithLogger(nil))
		wantText(t, err, "p.hcl:", want)
	}
}

func TestSetNeedsASaveFunction(t *testing.T) {
	ep, _ := simple(t)
	wantText(t, ep.Set(t.Context(), "k", "v"), "WithSave")
}

var errRejected = seawall.Permanent(errors.New("the price is negative"))

func TestASetQueuesBehindAWriteOfAnInstanceWithAnotherMode(t *testing.T) {
	for _, mode := range []string{"write {}", writeThrough} {
		inFleet(t, func(t *testing.T, f *fleet) {
			rows := newRowStore()
			deployed, old := f.writer(rows, anHour, mode), f.writer(rows, anHour, writeBehind())
			old.put(t, "k", "1")
			deployed.put(t, "other", "1")
			equal(t, "a key with nothing queued", rows.history(), "other=1")
			deployed.put(t, "k", "2")
			deployed.read("k").is(t, "2", seawall.SourceStore)
			time.Sleep(2 * time.Second)
			equal(t, "saves", rows.history(), "other=1 k=2")
		})
	}
}

func TestASetInsideAQueuedSaveHasNoVersion(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		client := f.start(endpoint(writeBehind()) + named("audit")).client
		queued := make(chan bool, 2)
		note := func(ctx context.Context, _, _ string) error {
			_, ok := seawall.WriteVersion(ctx)
			queued <- ok
			return nil
		}
		audit := bind(t, client, "audit", newRowStore().load, seawall.WithSave(note))
		ep := bind(t, client, "e", newRowStore().load, seawall.WithSave(func(ctx context.Context, key, value string) error {
			return errors.Join(audit.Set(ctx, key, value), note(ctx, key, value))
		}))
		must(t, ep.Set(t.Context(), "k", "1"))
		equal(t, "the inner save has a version", <-queued, false)
		equal(t, "the outer save has a version", <-queued, true)
	})
}

func TestAPanicAroundAQueuedSaveIsAFailure(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		rows.onSave(func(_ context.Context, key, _ string) error {
			if key == "in the save" {
				panic(key)
			}
			return errors.New(key)
		})
		rdb, _ := f.redis.Connect()
		client := open(t, "store \"redis\" {}\n"+endpoint(writeBehind("max_attempts = 1")), seawall.WithRedis(rdb),
			seawall.WithClassifier("e", func(err error) seawall.Outcome {
				if err.Error() == "in the classifier" {
					panic(err)
				}
				return seawall.OutcomeFailed
			}))
		ep := bind(t, client, "e", rows.load, seawall.WithSave(rows.save))
		must(t, ep.Set(t.Context(), "in the save", "1"))
		must(t, ep.Set(t.Context(), "in the classifier", "1"))
		time.Sleep(2 * time.Second)
		for _, letter := range deadLetters(t, client, 2) {
			wantText(t, errors.New(letter.Detail), "panic: in the")
		}
	})
}

func TestSwitchingAQueueOffSavesWhatItHolds(t *testing.T) {
	const path = "/v1/endpoints/e/modules/write"
	inFleet(t, func(t *testing.T, f *fleet) {
		rows := newRowStore()
		m := f.writer(rows, anHour, writeBehind(`flush = "1m"`))
		op := operate(t, m.client)
		m.put(t, "k", "1")
		op.change("PATCH", path, `{"enabled": false}`)
		time.Sleep(time.Second)
		m.read("k").is(t, "1", seawall.SourceOrigin)
		m.put(t, "k", "2")
		op.change("DELETE", path, "")
		time.Sleep(2 * time.Minute)
		equal(t, "saves", rows.history(), "k=1 k=2")

		// What cannot be saved is logged, and does not hold Close up.
		rows.fail(errors.New("down"))
		m.put(t, "k", "3")
		op.change("PATCH", path, `{"enabled": false}`)
		time.Sleep(time.Second)
		must(t, m.client.Close())
		equal(t, "warnings", m.logs.count("the block is gone, and 1 keys have writes"), 1)
	})
}
