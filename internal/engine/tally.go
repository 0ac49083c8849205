package engine

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/stats"
)

const (
	// restoredAfter is how long without a degraded answer ends a run of them.
	restoredAfter = 10 * time.Second
	// remindEvery is how often a lasting trouble is logged again.
	remindEvery = time.Minute
	staleWindow = 5 * time.Second
	maxCause    = 300
)

// tally counts what happens at a site.
type tally struct {
	memory                                 stripedCounter
	store, origin, stale, fallback, failed atomic.Uint64

	begun, ended, failures atomic.Uint64
	// nested counts the calls that the origin saw as one with an outer call.
	nested      atomic.Uint64
	time        atomic.Int64
	codecFaults atomic.Uint64

	mu      sync.Mutex
	refused map[string]uint64
	// oldest holds the greatest stale age of two windows, by their number.
	oldest [2]struct {
		window int64
		age    time.Duration
	}
	degradedSince, degradedLast time.Time
	degradedBy                  error
	codecLogged                 time.Time
}

// stripedCounter is a counter that cores do not fight over.
type stripedCounter [16]struct {
	n atomic.Uint64
	_ [56]byte
}

func (c *stripedCounter) add() {
	// The address of a local tells goroutines apart, and is free.
	var local byte
	stripe := uint64(uintptr(unsafe.Pointer(&local))>>11) * 0x9e3779b97f4a7c15 >> 60
	c[stripe].n.Add(1)
}

func (c *stripedCounter) sum() (sum uint64) {
	for i := range c {
		sum += c[i].n.Load()
	}
	return sum
}

// count records what a caller got.
func (s *site) count(res *modules.Result) {
	t := &s.tally
	switch {
	case res.Source == modules.SourceFallback:
		t.fallback.Add(1)
	case res.Stale:
		t.stale.Add(1)
		s.staleAnswer(time.Since(res.Born))
	case res.Source == modules.SourceMemory:
		t.memory.add()
	case res.Source == modules.SourceStore:
		t.store.Add(1)
	case res.Source == modules.SourceOrigin:
		t.origin.Add(1)
	default:
		t.failed.Add(1)
	}
	if res.Cause != nil && !errors.Is(res.Cause, modules.ErrLoading) {
		s.degraded(res.Cause)
	}
}

// refuse counts a refusal by one of the scope's own guards. A nested call's
// refusal was counted where it happened.
func (t *tally) refuse(err error, scope modules.Scope) {
	if r, ok := errors.AsType[*modules.Refusal](err); ok && r.Scope == scope {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.refused == nil {
			t.refused = map[string]uint64{}
		}
		t.refused[r.Module]++
	}
}

func (s *site) staleAnswer(age time.Duration) {
	window := int64(s.e.now() / staleWindow)
	t := &s.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	if o := &t.oldest[window%2]; o.window != window || age > o.age {
		o.window, o.age = window, age
	}
}

// degraded starts or continues a run of degraded answers.
func (s *site) degraded(cause error) {
	t := &s.tally
	t.mu.Lock()
	t.degradedLast, t.degradedBy = time.Now(), cause
	starts := t.degradedSince.IsZero()
	if starts {
		t.degradedSince = t.degradedLast
	}
	t.mu.Unlock()
	// The generation keeps Close waiting, so the task is not added too late.
	if starts {
		s.e.Emit(modules.Event{Kind: modules.EventDegraded, Scope: s.key, Detail: brief(cause), Trouble: true})
		s.e.tasks.Go(s.watchDegraded)
	}
}

// watchDegraded keeps a frozen fallback from going on in silence.
func (s *site) watchDegraded() {
	t := &s.tally
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for reminded := time.Now(); ; {
		select {
		case <-s.e.ctx.Done():
			return
		case <-tick.C:
		}
		t.mu.Lock()
		lasted, cause := t.degradedLast.Sub(t.degradedSince).Round(time.Second), t.degradedBy
		over := time.Since(t.degradedLast) >= restoredAfter
		if over {
			t.degradedSince, t.degradedBy = time.Time{}, nil
		}
		t.mu.Unlock()

		if over {
			s.e.Emit(modules.Event{Kind: modules.EventRestored, Scope: s.key, Detail: fmt.Sprintf("after %v", lasted)})
			return
		}
		if time.Since(reminded) >= remindEvery {
			reminded = time.Now()
			detail := fmt.Sprintf("for %v: %s", lasted, brief(cause))
			s.e.Emit(modules.Event{Kind: modules.EventDegraded, Scope: s.key, Detail: detail, Trouble: true})
		}
	}
}

func brief(err error) string {
	text := err.Error()
	if len(text) > maxCause {
		text = strings.ToValidUTF8(text[:maxCause], "") + "…"
	}
	return text
}

func (s *site) codecFault(message string, err error) {
	t := &s.tally
	t.codecFaults.Add(1)
	t.mu.Lock()
	due := t.codecLogged.IsZero() || time.Since(t.codecLogged) >= remindEvery
	if due {
		t.codecLogged = time.Now()
	}
	t.mu.Unlock()
	if due {
		fields := scopeFields(s.key)
		if err != nil {
			fields = append(fields, "error", hclog.Quote(brief(err)))
		}
		s.e.log.Warn(message, fields...)
	}
}

func (s *site) report(out *stats.Endpoint) {
	t := &s.tally
	out.Answers = stats.Answers{
		Memory: t.memory.sum(), Store: t.store.Load(), Origin: t.origin.Load(),
		Stale: t.stale.Load(), Fallback: t.fallback.Load(), Error: t.failed.Load(),
	}
	ended := t.ended.Load()
	out.Load = stats.Load{
		Calls: t.begun.Load(), Failures: t.failures.Load(), Time: time.Duration(t.time.Load()),
		Refused: map[string]uint64{},
	}
	out.Load.InFlight = int64(out.Load.Calls - ended)
	out.CodecFaults = t.codecFaults.Load()
	for _, table := range s.allTables() {
		out.Entries += table.values.EstimatedSize()
	}

	window := int64(s.e.now() / staleWindow)
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(out.Load.Refused, t.refused)
	for _, o := range t.oldest {
		if window-o.window < 2 {
			out.OldestStale = max(out.OldestStale, o.age)
		}
	}
	if out.DegradedSince = t.degradedSince; t.degradedBy != nil {
		out.DegradedBy = brief(t.degradedBy)
	}
}
