package seawallsql

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/seawall/seawall/modules"
)

// invalidation is the tags of a write, and the context that holds its partition.
type invalidation struct {
	ctx  context.Context
	tags []string
}

// wrote invalidates when others can see the write. Where only the text of
// statements says that a transaction is open, it does so now and at its end.
func (c *conn) wrote(i invalidation) {
	if len(i.tags) == 0 {
		return
	}
	if c.tx != nil || c.begun {
		c.uncommitted.add(i)
	}
	if c.tx == nil {
		i.apply(c.db.runtime)
	}
}

// apply returns no error, lest the caller take the write for failed and repeat it.
func (i invalidation) apply(runtime modules.Runtime) {
	warnOf(runtime, runtime.InvalidateTags(context.WithoutCancel(i.ctx), i.tags...))
}

// warnOf logs an invalidation that failed.
func warnOf(runtime modules.Runtime, err error) {
	if err != nil && !errors.Is(err, modules.ErrPending) {
		runtime.Logger().Warn("cached rows could not be invalidated", "error", err)
	}
}

type invalidations []invalidation

// add joins the writes of one context, so that a long transaction does not end
// in a trip to the store for each.
func (is *invalidations) add(i invalidation) {
	if n := len(*is); n > 0 && reflect.ValueOf(i.ctx).Comparable() && (*is)[n-1].ctx == i.ctx {
		(*is)[n-1].tags = append((*is)[n-1].tags, i.tags...)
	} else {
		*is = append(*is, i)
	}
}

func (is *invalidations) apply(runtime modules.Runtime) {
	for _, i := range *is {
		slices.Sort(i.tags)
		i.tags = slices.Compact(i.tags)
		i.apply(runtime)
	}
	*is = nil
}
