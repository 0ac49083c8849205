package seawall_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

// behindAnOpenBreaker returns a member with a stale copy of "k", whose breaker has refused to reload it.
func behindAnOpenBreaker(f *fleet) *member {
	m := f.join(aMinute, "stale {}", `breaker {{min_calls = 1; open_for = "10s"}}`)
	m.read("k")
	time.Sleep(time.Minute)
	f.origin.fail(errDown)
	m.read("k").isStale(f.t, "k v1", errDown)
	m.read("k").isStale(f.t, "k v1", seawall.ErrRefused)
	f.origin.fail(nil)
	f.origin.bump()
	return m
}

func TestAReloadThatWillBeRefusedDoesNotQueueForTheLease(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := behindAnOpenBreaker(f), f.join(aMinute, "stale {}")
		f.origin.slow(time.Second)
		loading := later(t.Context(), b.Endpoint, "k")
		synctest.Wait()

		began := time.Now()
		a.read("k").isStale(t, "k v1", seawall.ErrRefused)
		equal(t, "wait", time.Since(began), 0)

		(<-loading).is(t, "k v2", seawall.SourceOrigin)
		synctest.Wait()
		a.read("k").is(t, "k v2", seawall.SourceStore)
	})
}

func TestAReloadThatIsAdmittedAfterAllStillTakesTheLease(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a := behindAnOpenBreaker(f)
		time.Sleep(10 * time.Second)
		// While a probe is out, the breaker says to come back in ten seconds. Then it closes.
		release := f.origin.hold()
		probe := later(t.Context(), a.Endpoint, "probe")
		synctest.Wait()
		a.read("k").isStale(t, "k v1", seawall.ErrRefused)
		release()
		<-probe

		before := f.origin.count()
		a.read("k").is(t, "k v2", seawall.SourceOrigin)
		f.join(aMinute, "stale {}").read("k").is(t, "k v2", seawall.SourceStore)
		equal(t, "origin calls", f.origin.count()-before, 1)
	})
}
