package degrade

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/ratelimit/gate"
)

const (
	maxOutageRate = 1_000_000_000
	// outageGap is how long loads must have had their store for an outage to be over.
	outageGap = 2 * time.Second
	// A round of evidence lasts at least roundTime, and has roundCalls outcomes
	// unless it has lasted roundLimit.
	roundTime  = 250 * time.Millisecond
	roundCalls = 5
	roundLimit = 2 * time.Second
)

// outageState lasts across reloads.
type outageState struct {
	denied    atomic.Uint64
	governors sync.Map // of *governor, by endpoint
}

func (s *outageState) governor(call *modules.Call) *governor {
	endpoint := call.Binding.Scope().Endpoint
	g, ok := s.governors.Load(endpoint)
	if !ok {
		g, _ = s.governors.LoadOrStore(endpoint, new(governor))
	}
	return g.(*governor)
}

func (s *outageState) allowed() (perSecond float64) {
	for _, g := range s.governors.Range {
		perSecond += g.(*governor).allowed()
	}
	return perSecond
}

// governor finds the rate that an origin can take from one endpoint during an
// outage. Round by round, it raises the rate while callers want more and the
// origin behaves as usual, and cuts it when the origin slows or fails.
type governor struct {
	bucket gate.Bucket

	mu       sync.Mutex
	usual    usual
	lastDown time.Time // the last load without a store

	rate    float64
	proven  float64 // the rate before the outage
	trouble float64 // what the origin was serving at the last cut
	round   round
}

// round is the evidence since the rate was last reviewed.
type round struct {
	began         time.Time
	tally         gate.Tally // the bucket's, when it began
	calls, failed int
	busy          time.Duration // the sum of the latencies of calls that did not fail
}

// record notes how one attempt went.
func (g *governor) record(storeDown bool, took time.Duration, failed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !storeDown {
		g.usual.record(took, failed)
		return
	}
	g.round.calls++
	if failed {
		g.round.failed++
	} else {
		g.round.busy += took
	}
}

// steer brings the rate up to date for a load that has no store.
func (g *governor) steer(floor float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	starting := !g.inOutage(now)
	g.lastDown = now

	switch age := now.Sub(g.round.began); {
	case starting:
		g.proven, g.trouble = g.usual.rate(now), 0
		g.pace(now, max(g.proven, floor))
		g.bucket.Fill()
	case age < max(roundTime, 2*g.usual.latency):
		// A change of rate has yet to show in the outcomes.
	case g.round.calls >= roundCalls || g.round.calls > 0 && age >= roundLimit:
		g.pace(now, max(g.review(), floor))
	}
}

func (g *governor) inOutage(now time.Time) bool {
	over := now.Sub(g.lastDown) >= outageGap && g.usual.last.After(g.lastDown)
	return !g.lastDown.IsZero() && !over
}

func (g *governor) pace(now time.Time, rate float64) {
	g.rate = min(rate, maxOutageRate)
	g.bucket.Pace(g.rate)
	g.round = round{began: now, tally: g.bucket.Tally()}
}

// review returns the rate for the next round.
func (g *governor) review() float64 {
	r, tally := g.round, g.bucket.Tally()
	latency := r.busy / time.Duration(max(r.calls-r.failed, 1))
	if g.usual.latency == 0 {
		// With nothing to go on, the first round stands for usual: it ran at the floor.
		g.usual.latency = latency
	}
	// An origin in trouble is answering as fast as it can. Cuts count from that
	// rate, so they do not compound while its queue drains.
	served := float64(r.calls-r.failed) / time.Since(r.began).Seconds()
	served = min(max(served, g.rate/2), g.rate)
	admitted := int(tally.Asked-r.tally.Asked) - int(tally.Denied-r.tally.Denied)

	// The margins in milliseconds keep jitter from passing for a fast origin's overload.
	failing := r.failed > 1 && float64(r.failed)/float64(r.calls) > g.usual.failures+0.1
	switch {
	case failing || latency > 4*g.usual.latency+50*time.Millisecond:
		g.trouble = served
		return 0.7 * served
	case latency > 2*g.usual.latency+10*time.Millisecond:
		// Merely slow: give back what was added, but not what the origin took before.
		g.trouble = served
		return max(0.85*served, min(g.proven, g.rate))
	case tally.Denied == r.tally.Denied && tally.Queued == r.tally.Queued:
		return g.rate
	case 3*(r.calls-r.failed) < admitted:
		// Other guards held most loads back, so the origin has not been tried at this rate.
		return g.rate
	case g.rate < 1.5*g.trouble:
		return 1.05 * g.rate
	case tally.DeniedNeedy > r.tally.DeniedNeedy:
		return 2 * g.rate
	default:
		return 1.25 * g.rate
	}
}

func (g *governor) allowed() float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.inOutage(time.Now()) {
		return 0
	}
	return g.rate
}
