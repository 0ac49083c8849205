package seawall_test

import (
	"context"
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
