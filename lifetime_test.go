package seawall_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

func TestPromise3AgeCountsFromTheStartOfTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale { keep = "1m" }`)
		o.slow(10 * time.Second)
		equal(t, "age", fetch(t.Context(), ep, "k").Age, 10*time.Second)
		o.slow(0)
		o.fail(errDown)

		time.Sleep(50*time.Second - 1)
		fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceMemory)
		time.Sleep(time.Nanosecond)
		fetch(t.Context(), ep, "k").isStale(t, "k v1", errDown)
		time.Sleep(time.Minute - 1)
		equal(t, "age", fetch(t.Context(), ep, "k").Age, 2*time.Minute-1)
		time.Sleep(time.Nanosecond)
		wantErr(t, fetch(t.Context(), ep, "k").err, errDown)
	})
}

func TestPromise3ACopyThatExpiresDuringTheWaitIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale {{ keep = "2s"; wait = "3s" }}`)
		fetch(t.Context(), ep, "k")
		time.Sleep(time.Minute)
		o.bump()
		o.slow(5 * time.Second)
		fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceOrigin)
		equal(t, "origin calls", o.count(), 2)
	})
}

func TestPromise3AStricterPolicyBindsOlderCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, reload := openFile(t, endpoint(`ttl { fresh = "1h" }`, `stale { keep = "1h" }`))
		o := newOrigin()
		ep := bind(t, client, "e", o.load)
		fetch(t.Context(), ep, "k")
		time.Sleep(90 * time.Second)
		o.fail(errDown)
		must(t, reload(endpoint(minute, `stale { keep = "1m" }`)))
		fetch(t.Context(), ep, "k").isStale(t, "k v1", errDown)
		must(t, reload(endpoint(minute)))
		wantErr(t, fetch(t.Context(), ep, "k").err, errDown)
	})
}

func TestJitterOnlyShortens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, _ := simple(t, `ttl {{ fresh = "100s"; jitter = 0.2 }}`)
		hitsAfter := func(d time.Duration) (hits int) {
			time.Sleep(d)
			for i := range 1000 {
				if a := fetch(t.Context(), ep, strconv.Itoa(i)); a.Source == seawall.SourceMemory && a.Age >= 70*time.Second {
					hits++
				}
			}
			return hits
		}
		hitsAfter(0)
		equal(t, "hits at 80s", hitsAfter(80*time.Second-1), 1000)
		if hits := hitsAfter(10 * time.Second); hits < 400 || hits > 600 {
			t.Errorf("%d hits at 90s, want about half", hits)
		}
		equal(t, "hits at 100s", hitsAfter(10*time.Second+1), 0)
	})
}

func TestALoaderShortensItsResultsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `stale { keep = "1h" }`)
		o.onLoad(func(ctx context.Context, key string) {
			switch key {
			case "short":
				seawall.FreshFor(ctx, time.Second)
				seawall.KeepFor(ctx, time.Second)
			case "long":
				seawall.FreshFor(ctx, time.Hour)
			case "never":
				seawall.NoStore(ctx)
			}
		})
		for _, key := range []string{"short", "long", "never"} {
			fetch(t.Context(), ep, key).is(t, key+" v1", seawall.SourceOrigin)
		}
		o.fail(errDown)
		wantErr(t, fetch(t.Context(), ep, "never").err, errDown)
		time.Sleep(time.Second)
		fetch(t.Context(), ep, "short").isStale(t, "short v1", errDown)
		time.Sleep(time.Second)
		wantErr(t, fetch(t.Context(), ep, "short").err, errDown)
		time.Sleep(time.Minute)
		fetch(t.Context(), ep, "long").isStale(t, "long v1", errDown)
	})
}

func TestPromise4NotFoundReplacesACopy(t *testing.T) {
	for _, negative := range []string{"", `negative { not_found = "10s" }`} {
		synctest.Test(t, func(t *testing.T) {
			ep, o := simple(t, minute, `stale {}`, `fallback { value = "default" }`, negative)
			fetch(t.Context(), ep, "k")
			time.Sleep(time.Minute)
			o.fail(fmt.Errorf("query: %w", sql.ErrNoRows))
			for range 2 {
				err := fetch(t.Context(), ep, "k").err
				wantErr(t, err, seawall.ErrNotFound)
				wantErr(t, err, sql.ErrNoRows)
			}
			equal(t, "not found was cached", o.count() == 2, negative != "")

			time.Sleep(10 * time.Second)
			o.fail(errDown)
			fetch(t.Context(), ep, "k").is(t, "default", seawall.SourceFallback)
		})
	}
}

func TestNotFoundCannotCrowdOutValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, minute, `negative { not_found = "1m" }`, `cache {{ max_entries = 100; max_negative = 100 }}`)
		for i := range 90 {
			fetch(t.Context(), ep, strconv.Itoa(i))
		}
		o.fail(seawall.ErrNotFound)
		for i := range 5000 {
			fetch(t.Context(), ep, fmt.Sprint("missing", i%1000))
		}
		for i := range 90 {
			fetch(t.Context(), ep, strconv.Itoa(i)).is(t, fmt.Sprint(i, " v1"), seawall.SourceMemory)
		}
	})
}

func TestMemoryIsBoundedByEntriesAndBySize(t *testing.T) {
	for size, most := range map[int]int{1: 100, 100 << 10: 10} {
		synctest.Test(t, func(t *testing.T) {
			client := open(t, endpoint(minute, `cache {{ max_entries = 100; max_size = "1MiB" }}`))
			ep := bind(t, client, "e", func(context.Context, int) ([]byte, error) { return make([]byte, size), nil })
			for i := range 500 {
				_, err := ep.Get(t.Context(), i)
				must(t, err)
			}
			synctest.Wait()
			if n := client.Stats().Endpoints[0].Entries; n > most || n < most/2 {
				t.Errorf("%d entries of %d bytes, want up to %d", n, size, most)
			}
			time.Sleep(3 * time.Minute)
			equal(t, "entries after they expired", client.Stats().Endpoints[0].Entries, 0)
		})
	}
}

func TestAnEmptyResultHasItsOwnLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := open(t, endpoint(minute, `negative { empty = "5s" }`))
		ep := bind(t, client, "e", func(_ context.Context, n int) ([]int, error) { return make([]int, n), nil })
		source := func(n int) seawall.Source {
			_, info, err := ep.Fetch(t.Context(), n)
			must(t, err)
			return info.Source
		}
		source(0)
		source(1)
		time.Sleep(4 * time.Second)
		equal(t, "empty at 4s", source(0), seawall.SourceMemory)
		time.Sleep(time.Second)
		equal(t, "empty at 5s", source(0), seawall.SourceOrigin)
		equal(t, "not empty at 5s", source(1), seawall.SourceMemory)
	})
}

func TestAFailedKeyIsLeftAlone(t *testing.T) {
	for pause, err := range map[time.Duration]error{2 * time.Second: errDown, 9 * time.Second: seawall.RetryAfter(errDown, 9*time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			ep, o := simple(t, minute, `negative { error = "2s" }`)
			o.fail(err)
			fetch(t.Context(), ep, "k")
			o.fail(nil)
			time.Sleep(pause - 1)
			wantErr(t, fetch(t.Context(), ep, "k").err, errDown)
			equal(t, "origin calls", o.count(), 1)
			time.Sleep(time.Nanosecond)
			fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceOrigin)
		})
	}
}

func TestRefreshAheadReloadsInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, `ttl { fresh = "100s" }`, `refresh { ahead = 0.2 }`)
		fetch(t.Context(), ep, "k")
		o.bump()
		o.slow(time.Second)
		time.Sleep(79 * time.Second)
		fetch(t.Context(), ep, "k")
		synctest.Wait()
		equal(t, "origin calls before the window", o.count(), 1)

		time.Sleep(time.Second)
		for range 10 {
			fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceMemory)
		}
		time.Sleep(2 * time.Second)
		fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceMemory)
		equal(t, "origin calls", o.count(), 2)
	})
}

func TestAFailingRefreshKeepsTheCopyAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, `ttl { fresh = "10s" }`, `refresh { ahead = 0.5 }`)
		fetch(t.Context(), ep, "k")
		o.fail(errDown)
		for range 9999 {
			time.Sleep(time.Millisecond)
			fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceMemory)
		}
		if n := o.count(); n < 3 || n > 30 {
			t.Errorf("%d origin calls for 5,000 hits in the window, want a few", n)
		}
	})
}

// With t left and a load time of d, a hit reloads with probability exp(-t/(d·beta)).
func TestXFetchReloadsByItsFormula(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 2000
		ep, o := simple(t, `ttl { fresh = "100s" }`, `refresh { beta = 2 }`)
		o.slow(time.Second)
		for i := range keys {
			later(t.Context(), ep, strconv.Itoa(i))
		}
		time.Sleep(98 * time.Second)
		for i := range keys {
			fetch(t.Context(), ep, strconv.Itoa(i))
		}
		synctest.Wait()
		if share := float64(o.count()-keys) / keys; share < 0.31 || share > 0.43 {
			t.Errorf("%.2f of the hits reloaded, want 1/e", share)
		}
	})
}

func TestPolicyMistakesAcrossModules(t *testing.T) {
	_, err := seawall.New("p.hcl", []byte(
		named("a", `ttl { fresh = "2s" }`, `negative { error = "2s" }`)+
			named("b", `ttl { fresh = "0s" }`)+
			named("c", `ttl {}`)+
			named("d", minute, `cache { tier = "store" }`)+
			named("f", `tags { add = ["p:{id"] }`)))
	wantText(t, err, `p.hcl:3:`, "error must be shorter than ttl.fresh", "p.hcl:6:", "every entry expires",
		"p.hcl:9:", "has no store block", "braces must hold")
	if errors.Is(err, seawall.ErrClosed) {
		t.Error(err)
	}
}

func TestTagsCountTowardsTheSizeBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, o := open(t, endpoint(aMinute, `cache { max_size = "10KiB" }`)), newOrigin()
		o.onLoad(func(ctx context.Context, key string) { seawall.Tag(ctx, fmt.Sprintf("%1024s", key)) })
		ep := bind(t, client, "e", o.load)
		for i := range 100 {
			fetch(t.Context(), ep, fmt.Sprint(i))
			synctest.Wait()
		}
		if n := client.Stats().Endpoints[0].Entries; n == 0 || n > 10 {
			t.Errorf("10 KiB hold %d entries of 1 KiB", n)
		}
	})
}
