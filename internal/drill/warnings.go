package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Past these, the figures say as much about the machine as about the system.
const (
	maxSendLag  = 10 * time.Millisecond
	maxFaultLag = 250 * time.Millisecond
)

func warnings(plan Plan, recordings []*recording) (all []string) {
	if slices.ContainsFunc(recordings, func(rec *recording) bool { return !rec.realRedis }) {
		all = append(all, "There is no redis-server to use, so this ran on miniredis, a much slower imitation. Install Redis for figures to rely on.")
	}
	if load := expectedLoad(plan); plan.Ceiling.PerSecond > 0 && load > plan.Ceiling.PerSecond {
		all = append(all, fmt.Sprintf("With nothing broken, this traffic needs about %s origin calls a second. That is above the ceiling, so some callers get stale data or none in every phase.", Rate(load)))
	}
	var delays []string
	for i, rec := range recordings {
		if delay := rec.worstDelay(plan, i == 0); delay != "" {
			delays = append(delays, delay)
		}
	}
	if len(delays) > 0 {
		all = append(all, "This machine could not keep up with the schedule. "+strings.Join(delays, " ")+
			" A starved process also takes Redis for slow, so any figure may suffer. Use a quieter machine or a lower rate.")
	}
	return all
}

// worstDelay describes how the drill fell behind, or returns "" if it did not.
// A system that is not on trial may bury the machine under its own backlog, so
// there a lag counts only if it is more than a tenth of the phase's p99.
func (rec *recording) worstDelay(plan Plan, onTrial bool) (delay string) {
	if rec.faultLag > maxFaultLag {
		delay = fmt.Sprintf("For %s, a phase began %s late.", rec.system, Millis(rec.faultLag))
	}
	worst := maxSendLag
	for _, phase := range plan.Phases() {
		samples := rec.samplesBetween(phase.Start.Duration, phase.End.Duration)
		lag := p99(samples, func(s sample) time.Duration { return s.lag })
		if lag > worst && (onTrial || lag > tally(samples).P99.Duration/10) {
			worst = lag
			delay = fmt.Sprintf("For %s, 1%% of the requests of %q left %s late or more.", rec.system, phase.Name, Millis(lag))
		}
	}
	return delay
}
