package drill

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// flawless is a recording of the standard drill, at a tenth of its rate, that meets every target.
func flawless() *recording {
	rec := &recording{system: "Tested", realRedis: true, stampede: Stampede{1000, 1000, 1}, race: Race{Reads: 40}}
	for at := time.Duration(0); at < 40*time.Second; at += 2500 * time.Microsecond {
		rec.samples = append(rec.samples, sample{due: at, latency: 12 * ms, data: true, known: true})
		if originDown := at >= 9*time.Second && at < 15*time.Second; !originDown || at%(50*ms) == 0 {
			rec.originCalls = append(rec.originCalls, at)
		}
	}
	return rec
}

// change alters the first n samples from a second on.
func (rec *recording) change(second, n int, alter func(*sample)) {
	samples := rec.samplesBetween(time.Duration(second)*time.Second, time.Hour)
	for i := range n {
		alter(&samples[i])
	}
}

func (rec *recording) addCalls(at time.Duration, n int) {
	rec.originCalls = append(rec.originCalls, slices.Repeat([]time.Duration{at}, n)...)
	slices.Sort(rec.originCalls)
}

func TestVerdicts(t *testing.T) {
	noData := func(s *sample) { s.data = false }
	slow := func(s *sample) { s.latency = 25 * ms }
	for _, c := range []struct {
		name  string
		alter func(*recording)
		// fails is the check that the standard drill fails, with this figure.
		fails, figure string
		// failsAny says that a drill which is not the standard one fails too.
		failsAny bool
	}{
		{name: "flawless", alter: func(*recording) {}},
		{"two loads of the cold key", func(r *recording) { r.stampede.OriginCalls = 2 }, "cold_key", "2", false},
		{"one load that answers few", func(r *recording) { r.stampede.GivenData = 10 }, "cold_key", "1, 1% data", false},
		{name: "at ceiling plus burst", alter: func(r *recording) { r.addCalls(22*time.Second, 480) }},
		{"one call more", func(r *recording) { r.addCalls(22*time.Second, 481) }, "ceiling", "881", true},
		{"a burst astride two seconds and two phases", func(r *recording) {
			r.addCalls(25900*ms, 300)
			r.addCalls(26100*ms, 300)
		}, "ceiling", "1,000", true},
		{name: "99.5% with Redis killed", alter: func(r *recording) { r.change(21, 10, noData) }},
		{"one fewer", func(r *recording) { r.change(21, 11, noData) }, "redis_out", "99.45%", true},
		{"too few with Redis empty", func(r *recording) { r.change(26, 16, noData) }, "redis_out", "99%", true},
		{"too few with Redis hung", func(r *recording) { r.change(31, 24, noData) }, "redis_out", "99%", true},
		{name: "no data for keys never loaded", alter: func(r *recording) { r.change(9, 96, func(s *sample) { s.data, s.known = false, false }) }},
		{"no data for one that was", func(r *recording) { r.change(9, 1, noData) }, "origin_down_known", "99.95%", false},
		{"nothing ever loaded", func(r *recording) { r.change(9, 2400, func(s *sample) { s.known = false }) }, "origin_down_known", "none loaded", true},
		{"a failing origin is pressed", func(r *recording) { r.addCalls(10*time.Second, 121) }, "failing_load", "0.11×", false},
		{name: "1% are slow with Redis hung", alter: func(r *recording) { r.change(31, 24, slow) }},
		{"one more is", func(r *recording) { r.change(31, 25, slow) }, "hung_p99", "2.09×", false},
		{"the race is lost", func(r *recording) { r.race.Old = 1 }, "race", "1 of 40", false},
		{"the race shows nothing", func(r *recording) { r.race.Reads = 0 }, "race", "no answers", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			rec, plan := flawless(), Standard()
			c.alter(rec)
			report := newReport(plan, rec)
			var got, want []string
			for _, check := range report.Results[0].Failures() {
				got = append(got, check.ID, check.Figure)
			}
			if c.fails != "" {
				want = []string{c.fails, c.figure}
			}
			if !slices.Equal(got, want) || report.Passed != (want == nil) {
				t.Errorf("failures %q and passed = %v, want %q", got, report.Passed, want)
			}
			if plan.Standard = false; newReport(plan, rec).Passed == c.failsAny {
				t.Errorf("outside the standard drill, passed = %v", c.failsAny)
			}
		})
	}
}

func TestOnlyTheFirstSystemIsOnTrial(t *testing.T) {
	bad := flawless()
	bad.addCalls(time.Second, 5000)
	if !newReport(Standard(), flawless(), bad).Passed || newReport(Standard(), bad, flawless()).Passed {
		t.Error("the verdict does not follow the first system")
	}
}

func TestNoCeilingNeverPasses(t *testing.T) {
	plan := Standard()
	plan.Ceiling = Ceiling{}
	if failed := newReport(plan, flawless()).Results[0].Failures(); len(failed) != 1 || failed[0].ID != "ceiling" {
		t.Errorf("failures: %+v", failed)
	}
}

func TestFigures(t *testing.T) {
	rec := flawless()
	rec.change(21, 500, func(s *sample) { s.stale = true })
	rec.change(23, 40, func(s *sample) { s.data, s.latency = false, deadline })
	rec.addCalls(23*time.Second, 100)
	result := summarize(Standard(), rec)

	killed := result.phase(phaseKilled)
	want := Callers{Count: 2000, GivenData: 1960, Stale: 500, Known: 2000, KnownGivenData: 1960, P99: Duration{deadline}}
	if killed.Callers != want || killed.OriginMean != 420 || killed.OriginPeak != 500 || killed.OriginSpike != 140 {
		t.Errorf("Redis killed: %+v", killed)
	}
	if result.Normal != 400 || result.Peak != 500 {
		t.Errorf("normal %v, peak %v", result.Normal, result.Peak)
	}
	if got, want := result.Series[115], (Point{Duration{23200 * ms}, 500, 50, Duration{deadline}}); got != want {
		t.Errorf("point %+v, want %+v", got, want)
	}
}

func TestWarnings(t *testing.T) {
	for want, alter := range map[string]func(*Plan, *recording){
		"":                                 func(*Plan, *recording) {},
		"no redis-server":                  func(_ *Plan, r *recording) { r.realRedis = false },
		"above the ceiling":                func(p *Plan, _ *recording) { p.Ceiling.PerSecond = 400 },
		"a phase began 300 ms late":        func(_ *Plan, r *recording) { r.faultLag = 300 * ms },
		`of "Redis hung" left 40 ms late `: func(_ *Plan, r *recording) { r.change(31, 25, func(s *sample) { s.lag = 40 * ms }) },
	} {
		plan, rec := Standard(), flawless()
		alter(&plan, rec)
		if got := strings.Join(newReport(plan, rec).Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("warnings %q, want %q", got, want)
		}
	}
}

func TestALagThatIsLostInAnotherSystemsLatencyIsNoWarning(t *testing.T) {
	swamped := flawless()
	swamped.change(37, 100, func(s *sample) { s.lag, s.latency = 20*ms, 600*ms })
	if beside, onTrial := newReport(Standard(), flawless(), swamped), newReport(Standard(), swamped); len(beside.Warnings) != 0 || len(onTrial.Warnings) != 1 {
		t.Errorf("beside: %q; on trial: %q", beside.Warnings, onTrial.Warnings)
	}
}

func TestTheStandardDrillIsThePublishedOne(t *testing.T) {
	plan := Standard()
	var ends []float64
	for _, phase := range plan.Phases() {
		ends = append(ends, phase.End.Seconds())
	}
	if want := []float64{5, 9, 15, 19, 21, 26, 30, 31, 37, 40}; !slices.Equal(ends, want) {
		t.Errorf("phases end at %v, want %v", ends, want)
	}

	// Replay the requests against an ideal cache.
	requests, expires, loads := schedule(plan), map[int32]time.Duration{}, 0
	for _, req := range requests {
		if req.due >= expires[req.key] {
			expires[req.key] = req.due + plan.Fresh.Duration
			loads++
		}
	}
	replayed, expected := float64(loads)/plan.Length.Seconds(), expectedLoad(plan)
	if len(requests) != 160_000 || math.Abs(replayed-660) > 20 || math.Abs(expected-660) > 20 {
		t.Errorf("%d requests need %.0f loads a second, and are expected to need %.0f; want 160,000 and about 660", len(requests), replayed, expected)
	}
}
