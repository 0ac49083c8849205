package seawallsql

import (
	"context"
	"errors"

	"github.com/seawall/seawall/modules"
)

// lifeline is a context that changes hands. Rows and transactions live as long
// as the context that opened them, so they are opened on a lifeline: it ends
// with the attempt while that runs, and with the caller afterwards.
type lifeline struct {
	ctx    context.Context
	cancel context.CancelFunc
	holder context.Context
	// letGo unties the holder, and reports whether that was in time.
	letGo func() bool
}

func newLifeline(holder context.Context) *lifeline {
	l := &lifeline{}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(holder))
	l.follow(holder)
	return l
}

func (l *lifeline) follow(holder context.Context) {
	l.holder, l.letGo = holder, context.AfterFunc(holder, l.cancel)
	if holder.Err() != nil {
		l.cancel() // AfterFunc would let a statement slip out first
	}
}

func (l *lifeline) end() {
	l.letGo()
	l.cancel()
}

// explain replaces the lifeline's bare cancellation with the holder's reason.
func (l *lifeline) explain(err error) error {
	if l.holder.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	if cause := context.Cause(l.holder); errors.Is(cause, modules.ErrTimeout) {
		return cause
	}
	return l.holder.Err()
}
