package seawall_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

type invalidation func(context.Context, *seawall.Client, *seawall.Endpoint[string, string]) error

// waysToInvalidate all cover the key "k" of an endpoint with policyTags whose
// origin has tagLate.
var waysToInvalidate = map[string]invalidation{
	"key": func(ctx context.Context, _ *seawall.Client, ep *seawall.Endpoint[string, string]) error {
		return ep.Invalidate(ctx, "k")
	},
	"policy's tag": func(ctx context.Context, c *seawall.Client, _ *seawall.Endpoint[string, string]) error {
		return c.InvalidateTags(ctx, "item:k")
	},
	"loader's tag": func(ctx context.Context, c *seawall.Client, _ *seawall.Endpoint[string, string]) error {
		return c.InvalidateTags(ctx, "late:k")
	},
	"endpoint": func(ctx context.Context, c *seawall.Client, _ *seawall.Endpoint[string, string]) error {
		return c.InvalidateEndpoint(ctx, "e")
	},
}

const policyTags = `tags { add = ["item:{id}"] }`

func tagLate(ctx context.Context, key string) { seawall.Tag(ctx, "late:"+key) }

func TestPromise5InvalidationSticksInAnInstance(t *testing.T) {
	for name, invalidate := range waysToInvalidate {
		scenario := func(title string, run func(*testing.T, *seawall.Endpoint[string, string], *origin, func())) {
			t.Run(name+"/"+title, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					client, o := open(t, endpoint(minute, `stale {}`, policyTags)), newOrigin()
					o.onLoad(tagLate)
					ep := bind(t, client, "e", o.load)
					run(t, ep, o, func() {
						o.bump()
						must(t, invalidate(t.Context(), client, ep))
					})
				})
			})
		}
		scenario("fresh copy", func(t *testing.T, ep *seawall.Endpoint[string, string], _ *origin, write func()) {
			fetch(t.Context(), ep, "k")
			fetch(t.Context(), ep, "other")
			write()
			fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceOrigin)
			fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceMemory)
			equal(t, "another key survives", fetch(t.Context(), ep, "other").value == "other v1", name != "endpoint")
		})
		scenario("stale copy", func(t *testing.T, ep *seawall.Endpoint[string, string], o *origin, write func()) {
			fetch(t.Context(), ep, "k")
			time.Sleep(time.Minute)
			write()
			time.Sleep(10 * time.Minute) // long enough for the invalidation to be swept
			o.fail(errDown)
			wantErr(t, fetch(t.Context(), ep, "k").err, errDown)
		})
		scenario("load in flight", func(t *testing.T, ep *seawall.Endpoint[string, string], o *origin, write func()) {
			release := o.hold()
			before := later(t.Context(), ep, "k")
			synctest.Wait()
			o.pass()
			write()
			after := later(t.Context(), ep, "k")
			synctest.Wait()
			release()
			equal(t, "earlier caller", (<-before).value, "k v1")
			equal(t, "later caller", (<-after).value, "k v2")
			fetch(t.Context(), ep, "k").is(t, "k v2", seawall.SourceMemory)
		})
	}
}

func TestManyInvalidationsSpareWhatTheyDoNotCover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, o := open(t, endpoint(minute, policyTags)), newOrigin()
		ep := bind(t, client, "e", o.load)
		fetch(t.Context(), ep, "kept")
		fetch(t.Context(), ep, "0")
		for batch := range 150 {
			tags := make([]string, 1000)
			for i := range tags {
				tags[i] = "item:" + strconv.Itoa(batch*1000+i)
			}
			must(t, client.InvalidateTags(t.Context(), tags...))
			synctest.Wait()
		}
		fetch(t.Context(), ep, "kept").is(t, "kept v1", seawall.SourceMemory)
		fetch(t.Context(), ep, "0").is(t, "0 v1", seawall.SourceOrigin)
	})
}

func TestHoldKeepsABusyEntryDespiteInvalidations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ep, o := simple(t, `ttl {{ fresh = "1m"; hold = "5s" }}`, `stale {}`)
		for range 49 {
			equal(t, "value", fetch(t.Context(), ep, "k").value, "k v1")
			o.bump()
			must(t, ep.Invalidate(t.Context(), "k"))
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		o.fail(errDown)
		wantErr(t, fetch(t.Context(), ep, "k").err, errDown)
	})
}

func TestAWriteInvalidatesThePolicysTags(t *testing.T) {
	client := open(t, endpoint(minute, policyTags)+named("edit", `tags { invalidate = ["item:{id}"] }`))
	o := newOrigin()
	ep := bind(t, client, "e", o.load)
	fetch(t.Context(), ep, "k")
	edit := func(err error, opts ...seawall.CallOption) error {
		return client.Do(t.Context(), "edit", func(context.Context) error { o.bump(); return err }, opts...)
	}

	wantText(t, edit(nil), "no value for {id}")
	wantErr(t, edit(errDown, seawall.Param("id", "k")), errDown)
	fetch(t.Context(), ep, "k").is(t, "k v1", seawall.SourceMemory)
	must(t, edit(nil, seawall.Param("id", "k")))
	fetch(t.Context(), ep, "k").is(t, "k v3", seawall.SourceOrigin)
}

func TestNamesPastTheLimitAreRefused(t *testing.T) {
	client, o := open(t, endpoint(minute)), newOrigin()
	ep := bind(t, client, "e", o.load)
	long := strings.Repeat("x", 2049)
	for _, err := range []error{fetch(t.Context(), ep, long).err, ep.Invalidate(t.Context(), long), client.InvalidateTags(t.Context(), long)} {
		wantText(t, err, "2049 bytes", "limit is 2048")
	}
	equal(t, "origin calls", o.count(), 0)
}

// site builds a page from two comments.
type site struct {
	client         *seawall.Client
	page, comments *seawall.Endpoint[string, string]
	origin         *origin
}

func newSite(t *testing.T, policy string) site {
	s := site{client: open(t, policy), origin: newOrigin()}
	s.origin.onLoad(tagLate)
	s.comments = bind(t, s.client, "e", s.origin.load)
	s.page = bind(t, s.client, "page", func(ctx context.Context, _ string) (string, error) {
		first, err := s.comments.Get(ctx, "k")
		if err != nil {
			return "", err
		}
		second, err := s.comments.Get(ctx, "l")
		return fmt.Sprintf("%s, %s", first, second), err
	})
	return s
}

const hour = `ttl { fresh = "1h" }`

func TestInvalidatingAPartDropsThePageBuiltFromIt(t *testing.T) {
	for name, invalidate := range waysToInvalidate {
		for _, part := range []string{"loaded", "hit", "uncached"} {
			t.Run(name+"/"+part, func(t *testing.T) {
				ttl := map[bool]string{false: minute}[part == "uncached"]
				s := newSite(t, endpoint(ttl, policyTags)+named("page", hour))
				if part == "hit" {
					fetch(t.Context(), s.comments, "k")
				}
				fetch(t.Context(), s.page, "p")
				fetch(t.Context(), s.page, "p").is(t, "k v1, l v1", seawall.SourceMemory)
				s.origin.bump()
				must(t, invalidate(t.Context(), s.client, s.comments))
				if page := fetch(t.Context(), s.page, "p").value; !strings.HasPrefix(page, "k v2") {
					t.Errorf("the page is %q", page)
				}
			})
		}
	}
}

func TestAPageLivesNoLongerThanItsParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, endpoint(minute)+named("page", hour))
		fetch(t.Context(), s.comments, "k")
		time.Sleep(40 * time.Second)
		fetch(t.Context(), s.page, "p")
		s.origin.bump()
		time.Sleep(20*time.Second - 1)
		fetch(t.Context(), s.page, "p").is(t, "k v1, l v1", seawall.SourceMemory)
		time.Sleep(time.Nanosecond)
		fetch(t.Context(), s.page, "p").is(t, "k v2, l v1", seawall.SourceOrigin)
	})
}

func TestAPageWithADegradedPartSaysSoAndIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, endpoint(minute, `stale {}`, `fallback { value = "default" }`)+named("page", hour))
		fetch(t.Context(), s.comments, "k")
		time.Sleep(time.Minute)
		s.origin.fail(errDown)
		fetch(t.Context(), s.page, "p").isStale(t, "k v1, default", errDown)
		wantErr(t, fetch(t.Context(), s.page, "p", seawall.RequireFresh()).err, errDown)

		// Nor does a caller who wants it fresh get it from another's load.
		s.origin.slow(time.Second)
		later(t.Context(), s.page, "p")
		synctest.Wait()
		wantErr(t, fetch(t.Context(), s.page, "p", seawall.RequireFresh()).err, errDown)

		s.origin.fail(nil)
		fetch(t.Context(), s.page, "p").is(t, "k v1, l v1", seawall.SourceOrigin)
	})
}

func TestPartitionsSeparateKeysFlightsAndTags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := open(t, endpoint(minute, policyTags, `partitioned = true`, `stale { serve = "at_once" }`))
		o := newOrigin()
		o.slow(time.Second)
		ep := bind(t, client, "e", func(ctx context.Context, key string) (string, error) {
			return o.load(ctx, seawall.PartitionOf(ctx)+"/"+key)
		})
		// Joined naively, these two would be one key.
		a, b := seawall.Partition(t.Context(), "a"), seawall.Partition(t.Context(), "a:b")
		first, second := later(a, ep, "b:k"), later(b, ep, "k")
		equal(t, "a", (<-first).value, "a/b:k v1")
		equal(t, "b", (<-second).value, "a:b/k v1")
		fetch(a, ep, "k").is(t, "a/k v1", seawall.SourceOrigin)

		o.bump()
		must(t, client.InvalidateTags(a, "item:k"))
		fetch(a, ep, "k").is(t, "a/k v2", seawall.SourceOrigin)
		fetch(b, ep, "k").is(t, "a:b/k v1", seawall.SourceMemory)

		time.Sleep(time.Minute)
		fetch(b, ep, "k").isStale(t, "a:b/k v1", seawall.ErrLoading)
		time.Sleep(2 * time.Second)
		fetch(b, ep, "k").is(t, "a:b/k v2", seawall.SourceMemory)

		wantErr(t, fetch(t.Context(), ep, "k").err, seawall.ErrNoPartition)
		wantErr(t, ep.Invalidate(t.Context(), "k"), seawall.ErrNoPartition)
		wantErr(t, client.InvalidateTags(t.Context(), "item:k"), seawall.ErrNoPartition)
	})
}

func TestATenantsDataIsNotCachedInASharedPage(t *testing.T) {
	client := open(t, endpoint(minute, `partitioned = true`)+named("page", hour))
	inner := bind(t, client, "e", func(ctx context.Context, _ string) (string, error) { return seawall.PartitionOf(ctx), nil })
	page := bind(t, client, "page", func(ctx context.Context, key string) (string, error) { return inner.Get(ctx, key) })
	for _, tenant := range []string{"a", "a", "b"} {
		fetch(seawall.Partition(t.Context(), tenant), page, "p").is(t, tenant, seawall.SourceOrigin)
	}
}

func TestPromise5HoldsForACallerWhoJoinsAPageThatWillNotBeKept(t *testing.T) {
	for name, stale := range map[string]bool{"a stale part": true, "too many parts": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, o := open(t, named("page", aMinute)+named("part", aMinute, keptAnHour)), newOrigin()
				parts := bind(t, client, "part", o.load)
				pages := bind(t, client, "page", func(ctx context.Context, key string) (string, error) {
					for i := 0; !stale && i < 5000; i++ {
						seawall.Tag(ctx, strconv.Itoa(i))
					}
					defer time.Sleep(time.Second)
					return parts.Get(ctx, key)
				})
				if stale {
					fetch(t.Context(), parts, "k")
					time.Sleep(time.Minute)
					o.fail(errDown)
				}
				first := later(t.Context(), pages, "k")
				synctest.Wait()

				o.fail(nil)
				o.bump()
				must(t, parts.Invalidate(t.Context(), "k"))
				equal(t, "a caller after the invalidation", fetch(t.Context(), pages, "k").value, "k v2")
				equal(t, "the caller before it", (<-first).value, "k v1")
			})
		})
	}
}
