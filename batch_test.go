package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

// shelf is an origin of squares that takes batches. Negative keys do not exist.
type shelf struct {
	mu      sync.Mutex
	batches [][]int
	// broken keys fail once each.
	broken map[int]bool
	delay  time.Duration
}

func (s *shelf) load(_ context.Context, keys []int) (values map[int]int, err error) {
	time.Sleep(s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, slices.Clone(keys))
	values = map[int]int{}
	for _, key := range keys {
		if s.broken[key] {
			s.broken[key], err = false, errDown
		} else if key >= 0 {
			values[key] = key * key
		}
	}
	return values, err
}

func (s *shelf) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.batches)
}

func (s *shelf) bind(t *testing.T, policy string) *seawall.Endpoint[int, int] {
	return bind[int, int](t, open(t, policy), "e", nil, seawall.WithBatch(s.load))
}

func getMany(t *testing.T, ep *seawall.Endpoint[int, int], keys ...int) string {
	t.Helper()
	values, err := ep.GetMany(t.Context(), keys)
	if err != nil {
		t.Error(err)
	}
	return fmt.Sprint(values)
}

func TestGetManyAsksOnceForTheMissingKeysOnly(t *testing.T) {
	var s shelf
	ep := s.bind(t, endpoint(minute, `negative { not_found = "1m" }`, `rate_limit {{ limit = 2; per = "1h"; burst = 2 }}`))
	_, err := ep.Get(t.Context(), 2)
	must(t, err)
	equal(t, "values", getMany(t, ep, 3, 2, -1, 1, 3), "map[1:1 2:4 3:9]")
	equal(t, "values again", getMany(t, ep, 1, -1, 3), "map[1:1 3:9]")
	equal(t, "no keys", getMany(t, ep), "map[]")
	equal(t, "batches", s.asked(), "[[2] [3 -1 1]]")
}

func TestGetManyOnAnUncachedEndpointIsStillOneCall(t *testing.T) {
	var s shelf
	equal(t, "values", getMany(t, s.bind(t, endpoint()), 1, 2), "map[1:1 2:4]")
	equal(t, "batches", s.asked(), "[[1 2]]")
}

func TestGetManySharesFlightsWithGetAndWithItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shelf{delay: time.Second}
		ep := s.bind(t, endpoint(minute))
		var wg sync.WaitGroup
		for _, keys := range [][]int{{1, 2}, {3, 2, 1, 4}, {4, 1}} {
			wg.Go(func() { getMany(t, ep, keys...) })
			time.Sleep(time.Millisecond)
		}
		v, err := ep.Get(t.Context(), 3)
		must(t, err)
		equal(t, "value", v, 9)
		wg.Wait()
		equal(t, "batches", s.asked(), "[[1 2] [3 4]]")
	})
}

func TestAPartialFailureReturnsWhatThereIsAndNamesTheRest(t *testing.T) {
	s := shelf{broken: map[int]bool{2: true}}
	ep := s.bind(t, endpoint(minute))
	values, err := ep.GetMany(t.Context(), []int{1, 2, 3})
	equal(t, "values", fmt.Sprint(values), "map[1:1 3:9]")
	wantErr(t, err, errDown)
	if missing, ok := errors.AsType[*seawall.BatchError[int]](err); !ok || !slices.Equal(missing.Keys, []int{2}) {
		t.Errorf("got %v, want key 2 named", err)
	}
	equal(t, "values", getMany(t, ep, 1, 2, 3), "map[1:1 2:4 3:9]")
	equal(t, "batches", s.asked(), "[[1 2 3] [2]]")
}

func TestARetryOfABatchAsksOnlyForWhatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shelf{broken: map[int]bool{2: true}}
		ep := s.bind(t, endpoint(minute, `retry { max_attempts = 2 }`))
		equal(t, "values", getMany(t, ep, 1, 2, 3), "map[1:1 2:4 3:9]")
		equal(t, "batches", s.asked(), "[[1 2 3] [2]]")
	})
}

func TestEachKeyOfABatchDegradesOnItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shelf
		ep := s.bind(t, endpoint(minute, `stale {}`, `fallback { value = -1 }`))
		getMany(t, ep, 2)
		time.Sleep(time.Minute)
		s.broken = map[int]bool{2: true, 3: true}
		equal(t, "values", getMany(t, ep, 2, 3, 4), "map[2:4 3:-1 4:16]")
	})
}

func TestACancelledBatchIsCancelledAndNotDegraded(t *testing.T) {
	var s shelf
	ep := s.bind(t, endpoint(minute, `fallback { value = -1 }`))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	values, err := ep.GetMany(ctx, []int{1, 2})
	wantErr(t, err, context.Canceled)
	equal(t, "values", len(values), 0)

	_, err = ep.GetMany(t.Context(), make([]int, 10_001))
	wantText(t, err, "the limit is 10000")
}

func TestFetchManySaysWhatEachValueIsAndContainsAPanic(t *testing.T) {
	o := newOrigin()
	ep := bind(t, open(t, endpoint(aMinute, "fallback {}")), "e", o.load,
		seawall.WithFallback(func(_ context.Context, key string, _ error) (string, error) {
			if key == "cursed" {
				panic("boom")
			}
			return "default", nil
		}))
	fetch(t.Context(), ep, "cached")
	o.fail(errDown)
	values, infos, err := ep.FetchMany(t.Context(), []string{"cached", "missing", "cursed"})
	wantText(t, err, `"cursed"`, "boom")
	equal(t, "values", len(values), 2)
	equal(t, "infos", len(infos), 2)
	equal(t, "source of the copy", infos["cached"].Source, seawall.SourceMemory)
	wantErr(t, infos["missing"].Cause, errDown)
}

func TestALoaderForOneCallIsUsedOrRefused(t *testing.T) {
	client, o := open(t, endpoint(aMinute)), newOrigin()
	ep := bind[string, string](t, client, "e", nil,
		seawall.WithBatch(func(context.Context, []string) (map[string]string, error) { return nil, errDown }),
		seawall.WithSave(func(context.Context, string, string) error { return nil }))
	own := seawall.WithLoader(o.load)
	values, err := ep.GetMany(t.Context(), []string{"k"}, own)
	must(t, err)
	equal(t, "value", values["k"], "k v1")
	wantText(t, ep.Set(t.Context(), "k", "", own), "only for reads")
	wantText(t, client.Do(t.Context(), "e", func(context.Context) error { return nil }, own), "only for reads")
}
