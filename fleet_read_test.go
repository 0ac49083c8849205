package seawall_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall/seawall"
)

func TestAStampedeReadsTheStoreOnce(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.pair(aMinute)
		a.read("k")
		b.read("other") // so that b has a connection
		b.link.Delay(5 * time.Millisecond)
		before := f.redis.CommandCount()
		var answers []<-chan answer
		for range 500 {
			answers = append(answers, later(t.Context(), b.Endpoint, "k"))
		}
		for _, got := range answers {
			(<-got).is(t, "k v1", seawall.SourceStore)
		}
		if commands := f.redis.CommandCount() - before; commands > 20 {
			t.Errorf("500 callers cost Redis %d commands", commands)
		}
	})
}

func TestACallerDoesNotShareAReadFromBeforeAnInvalidation(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		a, b := f.pair(aMinute)
		a.read("k")
		b.read("other")
		b.link.Delay(5 * time.Millisecond)
		first := later(t.Context(), b.Endpoint, "k")
		synctest.Wait()

		f.origin.bump()
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		_ = b.Invalidate(gone, "k") // holds here at once, and does not wait for Redis
		equal(t, "value", b.read("k").value, "k v2")
		<-first
	})
}

func TestASharedReadOutlivesItsFirstCallerAndCostsOneTimeout(t *testing.T) {
	for _, hung := range []bool{false, true} {
		inFleet(t, func(t *testing.T, f *fleet) {
			a, b := f.pair(aMinute)
			a.read("k")
			b.read("other")
			b.link.Delay(2 * time.Millisecond)
			patience, source := time.Millisecond, seawall.SourceStore
			if hung {
				b.link.Hold()
				defer b.link.Release()
				patience, source = 40*time.Millisecond, seawall.SourceOrigin
			}
			hasty, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			first := later(hasty, b.Endpoint, "k")
			synctest.Wait()

			began := time.Now()
			b.read("k").is(t, "k v1", source)
			if took := time.Since(began); took > 50*time.Millisecond {
				t.Errorf("hung = %v: took %v", hung, took)
			}
			wantErr(t, (<-first).err, context.DeadlineExceeded)
		})
	}
}
