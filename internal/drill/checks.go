package drill

import "fmt"

// Verdict says how a figure stands to its target.
type Verdict string

// The verdicts. A figure without a target is only Measured.
const (
	Pass     Verdict = "pass"
	Fail     Verdict = "fail"
	Measured Verdict = "measured"
)

// Check is one row of the verdict.
type Check struct {
	// ID is for programs, and Title for people.
	ID      string  `json:"id"`
	Title   string  `json:"title"`
	Figure  string  `json:"figure"`
	Target  string  `json:"target,omitempty"`
	Verdict Verdict `json:"verdict"`
}

// Failures returns the checks that failed.
func (r *Result) Failures() (failed []Check) {
	for _, c := range r.Checks {
		if c.Verdict == Fail {
			failed = append(failed, c)
		}
	}
	return failed
}

// The targets of the standard drill that no flag sets.
const (
	maxFailingLoad = 0.1
	maxHungP99     = 2
)

func judge(plan Plan, r *Result) []Check {
	// A policy may have good reasons to miss these, so only the standard drill demands them.
	ifStandard := func(c Check) Check {
		if !plan.Standard {
			c.Target, c.Verdict = "", Measured
		}
		return c
	}
	originDown := r.phase(phaseOriginDown).Callers
	return []Check{
		ifStandard(checkStampede(r.Stampede)),
		checkCeiling(plan.Ceiling, r.Peak),
		checkRedisOut(plan, r),
		{ID: "origin_down", Title: "Given data, origin down", Figure: Percent(originDown.Data()), Verdict: Measured},
		checkKnownKeys(plan, originDown),
		ifStandard(checkFailingLoad(r)),
		ifStandard(checkHungP99(r)),
		ifStandard(checkRace(r.Race)),
	}
}

func verdict(met bool) Verdict {
	if met {
		return Pass
	}
	return Fail
}

func checkStampede(s Stampede) Check {
	figure := Count(s.OriginCalls)
	if s.GivenData < s.Callers {
		figure += ", " + Percent(percent(s.GivenData, s.Callers)) + " data"
	}
	return Check{
		ID: "cold_key", Title: "Origin calls, " + Count(s.Callers) + " callers on one cold key",
		Figure: figure, Target: "1", Verdict: verdict(s.OriginCalls == 1 && s.GivenData == s.Callers),
	}
}

func checkCeiling(ceiling Ceiling, peak int) Check {
	c := Check{ID: "ceiling", Title: "Origin calls in any second", Figure: Count(peak), Target: "a ceiling", Verdict: Fail}
	if ceiling.PerSecond > 0 {
		c.Target = "≤ " + Rate(ceiling.PerSecond) + " + " + Count(ceiling.Burst)
		c.Verdict = verdict(float64(peak) <= ceiling.Allowed())
	}
	return c
}

func checkRedisOut(plan Plan, r *Result) Check {
	worst := min(r.phase(phaseKilled).Data(), r.phase(phaseHung).Data(), r.phase(phaseEmpty).Data())
	return Check{
		ID: "redis_out", Title: "Given data, Redis killed, hung or empty",
		Figure: Percent(worst), Target: fmt.Sprintf("≥ %g%%", plan.MinData), Verdict: verdict(worst >= plan.MinData),
	}
}

// checkKnownKeys asks only for what a cache can do: no copy exists of a key that was never loaded.
func checkKnownKeys(plan Plan, c Callers) Check {
	check := Check{ID: "origin_down_known", Title: "Given data, origin down, key ever loaded"}
	got, need := percent(c.KnownGivenData, c.Known), plan.MinData
	check.Figure, check.Target = Percent(got), fmt.Sprintf("≥ %g%%", need)
	if plan.Standard {
		need, check.Target = 100, "100%"
	}
	if c.Known == 0 {
		got, check.Figure = 0, "none loaded"
	}
	check.Verdict = verdict(got >= need)
	return check
}

func checkFailingLoad(r *Result) Check {
	load := r.phase(phaseOriginDown).OriginMean
	return Check{
		ID: "failing_load", Title: "Load on a failing origin, against normal",
		Figure: times(load, r.Normal), Target: fmt.Sprintf("≤ %g×", maxFailingLoad), Verdict: verdict(load <= maxFailingLoad*r.Normal),
	}
}

func checkHungP99(r *Result) Check {
	hung, healthy := r.phase(phaseHung).P99, r.phase(phaseSteady).P99
	return Check{
		ID: "hung_p99", Title: "p99 with Redis hung, against healthy",
		Figure: times(hung.Seconds(), healthy.Seconds()), Target: fmt.Sprintf("≤ %d×", maxHungP99),
		Verdict: verdict(hung.Duration <= maxHungP99*healthy.Duration),
	}
}

func checkRace(race Race) Check {
	c := Check{ID: "race", Title: "Old value after the stale-set race", Figure: "never", Target: "never", Verdict: Pass}
	switch {
	case race.Reads == 0:
		c.Figure, c.Verdict = "no answers", Fail
	case race.Old > 0:
		c.Figure, c.Verdict = fmt.Sprintf("%d of %d", race.Old, race.Reads), Fail
	}
	return c
}
