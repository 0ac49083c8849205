package redisstore

import (
	"context"
	"testing"

	"github.com/seawall/seawall/modules"
)

var otherVariant = modules.Ref{Key: "key", Variant: "v2"}

func waiterIsToldOfTheEntry(t *testing.T, f fleet) {
	l := f.a.acquire(ref("key"), modules.ClaimAlone)
	waiter := f.b.wait(ref("key"))
	f.b.load(otherVariant, "apart")
	must(t, l.Put(t.Context(), record("loaded"), nil))
	wantErr(t, <-waiter, modules.ErrChanged)
	wantErr(t, l.Put(t.Context(), record("twice"), nil), modules.ErrLeaseLost)
	f.b.want(ref("key"), "loaded")
	f.a.want(otherVariant, "apart")

	_, err := f.b.Acquire(t.Context(), ref("key"), modules.Claim{Mode: modules.ClaimShared, Seen: l.Stamp() - 1})
	wantErr(t, err, modules.ErrChanged)
	f.b.load(ref("key"), "reloaded")
	f.a.want(ref("key"), "reloaded")
}

func waiterTakesReleasedLease(t *testing.T, f fleet) {
	l := f.a.acquire(ref("key"), modules.ClaimAlone)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := f.b.Acquire(ctx, ref("key"), modules.Claim{Waiting: cancel})
	wantErr(t, err, context.Canceled)

	waiter := f.b.wait(ref("key"))
	l.Release(ctx) // though the context has ended
	must(t, <-waiter)
}

// A value that was read before its lease was taken names its own key as a subject.
func keyMustStandSinceAnEarlierRead(t *testing.T, f fleet) {
	clock := f.a.acquire(ref("other"), modules.ClaimShared)
	defer clock.Release(t.Context())
	put := func(key modules.Subject) error {
		since := map[modules.Subject]modules.Stamp{key: clock.Stamp()}
		return f.a.acquire(ref(key), modules.ClaimAlone).Put(t.Context(), record("early", key), since)
	}
	f.b.invalidate("changed")
	wantErr(t, put("changed"), modules.ErrInvalidated)
	must(t, put("key"))
	f.b.want(ref("key"), "early")
}

func laterBornStays(t *testing.T, f fleet) {
	ctx := t.Context()
	var leases [4]modules.Lease
	for i := range leases {
		leases[i] = f.a.acquire(ref("key"), modules.ClaimShared)
	}
	must(t, leases[1].Put(ctx, record("later"), nil))
	wantErr(t, leases[0].Put(ctx, record("earlier"), nil), modules.ErrLeaseLost)
	f.b.want(ref("key"), "later")
	must(t, leases[3].Delete(ctx))
	wantErr(t, leases[2].Put(ctx, record("earlier"), nil), modules.ErrLeaseLost)
	f.b.want(ref("key"), "miss")
}

func writerEndsTheOthers(t *testing.T, f fleet) {
	ctx := t.Context()
	f.b.load(otherVariant, "old")
	f.b.load(ref("page"), "old", "key")
	before := []modules.Lease{
		f.b.acquire(ref("key"), modules.ClaimAlone),
		f.b.acquire(ref("key"), modules.ClaimShared),
		f.b.acquire(otherVariant, modules.ClaimAlone),
	}
	writer, err := f.a.Acquire(ctx, ref("key"), modules.Claim{Mode: modules.ClaimWriter, Seen: 1, TTL: 4 * patient})
	must(t, err)
	for _, l := range before {
		wantErr(t, l.Put(ctx, record("old"), nil), modules.ErrLeaseLost)
	}

	waiter := f.b.wait(ref("key"))
	during := f.b.acquire(otherVariant, modules.ClaimShared)
	must(t, writer.Put(ctx, record("written", "key"), nil))
	wantErr(t, during.Put(ctx, record("old"), nil), modules.ErrLeaseLost)
	wantErr(t, <-waiter, modules.ErrChanged)
	f.b.want(ref("key"), "written")
	f.b.want(otherVariant, "miss")
	f.b.want(ref("page"), "invalidated")
	f.b.await("invalidated key")

	// A page may be built from what was written, but not from what it replaced.
	wantErr(t, f.b.nest("key", during.Stamp()), modules.ErrInvalidated)
	must(t, f.b.nest("key", writer.Stamp()))
}

// nest loads a page from a part that was born at stamp.
func (in *instance) nest(part modules.Subject, stamp modules.Stamp, known ...modules.Subject) error {
	l := in.acquire(ref("page", known...), modules.ClaimAlone)
	return l.Put(in.t.Context(), record("page", part), map[modules.Subject]modules.Stamp{part: stamp})
}

func refusedWriteStillInvalidates(t *testing.T, f fleet) {
	f.b.load(ref("key"), "old")
	writer := f.a.acquire(ref("key", "tag"), modules.ClaimWriter)
	f.b.invalidate("tag")
	wantErr(t, writer.Put(t.Context(), record("new", "tag"), nil), modules.ErrInvalidated)
	f.b.want(ref("key"), "miss")

	first, second := f.a.acquire(ref("key"), modules.ClaimWriter), f.b.acquire(ref("key"), modules.ClaimWriter)
	must(t, second.Put(t.Context(), record("second"), nil))
	wantErr(t, first.Put(t.Context(), record("first"), nil), modules.ErrLeaseLost)
	f.b.want(ref("key"), "miss") // nobody knows which reached the origin last
}

func deleteNeedsTheLease(t *testing.T, f fleet) {
	f.a.load(ref("key"), "old")
	lost := f.a.acquire(ref("key"), modules.ClaimAlone)
	f.b.invalidate("key")
	f.b.load(ref("key"), "new")
	wantErr(t, lost.Delete(t.Context()), modules.ErrLeaseLost)
	f.a.acquire(ref("key"), modules.ClaimAlone).Release(t.Context())
	f.b.want(ref("key"), "new")
	must(t, f.a.acquire(ref("key"), modules.ClaimAlone).Delete(t.Context()))
	f.b.want(ref("key"), "miss")
}

func invalidationCoversEveryVariant(t *testing.T, f fleet) {
	f.a.load(ref("key"), "old")
	f.a.load(otherVariant, "old")
	loads := []modules.Lease{f.a.acquire(ref("key"), modules.ClaimAlone), f.a.acquire(otherVariant, modules.ClaimShared)}
	f.b.invalidate("key")
	next := f.b.acquire(otherVariant, modules.ClaimShared)
	for _, l := range loads {
		wantErr(t, l.Put(t.Context(), record("old"), nil), modules.ErrLeaseLost)
	}
	f.a.want(ref("key"), "miss")
	f.a.want(otherVariant, "miss")
	must(t, next.Put(t.Context(), record("new"), nil))
	f.a.want(otherVariant, "new")
}

func tagVoidsEntriesAndLoads(t *testing.T, f fleet) {
	ctx := t.Context()
	f.a.load(ref("known", "tag"), "old")
	f.a.load(ref("late"), "old", "tag")
	known, late := f.a.acquire(ref("known", "tag"), modules.ClaimAlone), f.a.acquire(ref("late"), modules.ClaimAlone)
	f.b.invalidate("tag")
	f.a.want(ref("known", "tag"), "invalidated")
	f.a.want(ref("late"), "invalidated")

	f.b.load(ref("known", "tag"), "new") // without waiting for the doomed load
	wantErr(t, known.Put(ctx, record("old", "tag"), nil), modules.ErrInvalidated)
	wantErr(t, late.Put(ctx, record("old", "tag"), nil), modules.ErrInvalidated)
	f.a.want(ref("known", "tag"), "new")

	for range 20 {
		f.b.invalidate("tag")
		f.b.load(ref("late"), "at once", "tag")
		f.a.want(ref("late"), "at once")
	}
}

func lostMarkerRevivesNothing(t *testing.T, f fleet) {
	evict := func() { must(t, f.raw.Del(t.Context(), f.a.keys().marker("tag")).Err()) }
	f.a.load(ref("key", "tag"), "old")
	load := f.a.acquire(ref("loading", "tag"), modules.ClaimAlone)
	f.b.invalidate("tag")
	evict()
	f.a.want(ref("key", "tag"), "invalidated")

	f.b.load(ref("other", "tag"), "makes the marker anew")
	f.a.want(ref("key", "tag"), "invalidated")
	wantErr(t, load.Put(t.Context(), record("old", "tag"), nil), modules.ErrInvalidated)
}

func nestedEntryCountsFromItsBirth(t *testing.T, f fleet) {
	f.a.load(ref("part"), "old")
	old := f.a.get(ref("part")).Stamp
	must(t, f.a.nest("part", old))
	f.b.invalidate("part")
	f.a.want(ref("page"), "invalidated")
	wantErr(t, f.a.nest("part", old), modules.ErrInvalidated)
	wantErr(t, f.a.nest("part", old, "part"), modules.ErrInvalidated)

	// The part is invalidated during the page's load, but reloaded before its use.
	page := f.a.acquire(ref("page"), modules.ClaimAlone)
	f.b.invalidate("part")
	f.a.load(ref("part"), "new")
	since := map[modules.Subject]modules.Stamp{"part": f.a.get(ref("part")).Stamp}
	must(t, page.Put(t.Context(), record("new page", "part"), since))
	f.b.want(ref("page"), "new page")
}
