package engine

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall/modules"
)

const (
	recentEvents = 50
	// queuedEvents is how far the application's listeners may fall behind
	// before they miss events.
	queuedEvents = 1024
)

type eventLog struct {
	queue chan modules.Event

	mu     sync.Mutex
	recent []modules.Event
}

// Emit reports a change of state to the log, the modules and the application.
func (e *Engine) Emit(event modules.Event) {
	event.Time = time.Now()
	e.logEvent(event)
	e.events.add(event)
	for _, handle := range e.current.Load().handlers {
		handle(event)
	}
	select {
	case e.events.queue <- event:
	default:
	}
}

func (e *Engine) logEvent(event modules.Event) {
	level, fields := hclog.Info, scopeFields(event.Scope)
	if event.Trouble {
		level = hclog.Warn
	}
	if event.Module != "" {
		fields = append(fields, "module", event.Module)
	}
	if event.Detail != "" {
		fields = append(fields, "detail", hclog.Quote(event.Detail))
	}
	e.log.Log(level, strings.ReplaceAll(string(event.Kind), "_", " "), fields...)
}

func scopeFields(s modules.Scope) []any {
	switch {
	case s.Endpoint != "":
		return []any{"endpoint", s.Endpoint}
	case s.Origin != "":
		return []any{"origin", s.Origin}
	}
	return nil
}

// startListeners calls the application's listeners on a goroutine of their own,
// so that a slow one holds up no call.
func (e *Engine) startListeners() {
	if len(e.opts.Listeners) == 0 {
		return
	}
	e.events.queue = make(chan modules.Event, queuedEvents)
	e.tasks.Go(func() {
		for {
			select {
			case event := <-e.events.queue:
				for _, listen := range e.opts.Listeners {
					listen(event)
				}
			case <-e.ctx.Done():
				return
			}
		}
	})
}

func (l *eventLog) add(event modules.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.recent) == recentEvents {
		l.recent = slices.Delete(l.recent, 0, 1)
	}
	l.recent = append(l.recent, event)
}

func (l *eventLog) list() []modules.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]modules.Event{}, l.recent...)
}
