package engine

import (
	"context"
	"time"

	"github.com/seawall/seawall/modules"
)

const readyPoll = 10 * time.Millisecond

// Ready waits until no module is starting.
func (e *Engine) Ready(ctx context.Context) error {
	for e.ctx.Err() == nil {
		if e.Stats().Ready {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(readyPoll):
		}
	}
	return modules.ErrClosed
}

// latchReady keeps a client ready once it has said so. Otherwise a reload that
// adds something to start would take a whole fleet out of service.
func (e *Engine) latchReady(ready bool) bool {
	if ready {
		e.ready.Store(true)
	}
	return e.ready.Load()
}
