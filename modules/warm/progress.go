package warm

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall/seawall/modules"
)

// progress is how far an endpoint's warming has come. It lasts across reloads.
type progress struct {
	began  time.Time
	missed atomic.Int64

	mu     sync.Mutex
	starts map[modules.Binding]*start
}

// start is the loads of one binding's start. progress.mu guards it.
type start struct {
	keys                  []string
	done                  bool
	total, loaded, failed int
	err                   error
}

func newProgress() *progress {
	return &progress{began: time.Now(), starts: map[modules.Binding]*start{}}
}

func (p *progress) of(b modules.Binding) *start {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.starts[b] == nil {
		p.starts[b] = new(start)
	}
	return p.starts[b]
}

// open reports whether the start is yet to be done with these keys.
func (p *progress) open(s *start, keys []string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.done && slices.Equal(s.keys, keys) {
		return false
	}
	*s = start{keys: keys}
	return true
}

func (p *progress) expect(s *start, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.total += n
}

func (p *progress) record(s *start, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		s.failed, s.err = s.failed+1, err
	} else {
		s.loaded++
	}
}

// finish returns the event to emit, if there was anything to load.
func (p *progress) finish(s *start) (modules.Event, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.done = true
	event := modules.Event{Kind: EventWarmed, Detail: fmt.Sprintf("%d of %d loaded", s.loaded, s.total), Trouble: s.err != nil}
	if s.err != nil {
		event.Detail += fmt.Sprintf("; %v", s.err)
	}
	return event, s.total > 0
}

// Report implements [modules.Reporter].
func (w *Warm) Report() modules.Report {
	p := w.progress
	if p == nil {
		return modules.Report{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	sum := start{done: len(p.starts) > 0}
	for _, s := range p.starts {
		sum.total, sum.loaded, sum.failed = sum.total+s.total, sum.loaded+s.loaded, sum.failed+s.failed
		if sum.done = sum.done && s.done; s.err != nil {
			sum.err = s.err
		}
	}
	report := modules.Report{State: "done", Starting: !sum.done && time.Since(p.began) < w.Wait, Metrics: []modules.Metric{
		{Name: "start_loads", Help: "Keys and queries to load at the start.", Value: float64(sum.total)},
		{Name: "start_loaded", Help: "Those that are loaded.", Value: float64(sum.loaded)},
		{Name: "start_failed", Help: "Those that were given up.", Value: float64(sum.failed)},
		{Name: "missed_total", Help: "Top keys that a round could not keep fresh.", Value: float64(p.missed.Load()), Counter: true},
	}}
	switch {
	case len(p.starts) == 0:
		report.State = "unbound"
	case !sum.done:
		report.State = "warming"
	}
	if sum.err != nil {
		report.Trouble = fmt.Sprintf("%d of %d loads at the start failed; %v.", sum.failed, sum.total, sum.err)
	}
	return report
}
