package degrade

import (
	"math"
	"time"
)

const (
	// usualSpan and usualCalls are about how far back "usual" reaches.
	usualSpan  = 2 * time.Second
	usualCalls = 200
)

// usual is how the origin behaves while the store is up, as moving averages.
type usual struct {
	latency  time.Duration // of calls that did not fail, or zero if unknown
	failures float64       // as a share of calls

	calls, served float64 // up to usualCalls
	recent        float64 // calls served, fading over usualSpan
	first, last   time.Time
}

func (u *usual) record(took time.Duration, failed bool) {
	now := time.Now()
	if u.first.IsZero() {
		u.first = now
	}
	u.recent, u.last = u.recent*fade(now.Sub(u.last)), now

	u.calls = min(u.calls+1, usualCalls)
	if failed {
		// An origin that was failing before the outage is not thereby healthy.
		u.failures = min(u.failures+(1-u.failures)/u.calls, 0.25)
		return
	}
	u.failures -= u.failures / u.calls
	u.recent++
	u.served = min(u.served+1, usualCalls)
	u.latency += time.Duration(float64(took-u.latency) / u.served)
}

// rate returns the calls a second that the origin has lately served.
func (u *usual) rate(now time.Time) float64 {
	watched := 1 - fade(max(now.Sub(u.first), usualSpan/2))
	return u.recent * fade(now.Sub(u.last)) / (watched * usualSpan.Seconds())
}

func fade(d time.Duration) float64 { return math.Exp(-d.Seconds() / usualSpan.Seconds()) }
