package seawall

import (
	"context"
	"fmt"

	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/modules/write"
)

type saveFunc[K comparable, V any] func(context.Context, K, V) error

func (save saveFunc[K, V]) Load(ctx context.Context, call modules.Call) (any, error) {
	return nil, save(ctx, call.Arg.(K), as[V](call.Value))
}

// WithSave gives [Endpoint.Set] the function that writes to the origin.
func WithSave[K comparable, V any](save func(context.Context, K, V) error) BindOption {
	return BindOption{"WithSave", saveFunc[K, V](save)}
}

// WriteVersion tells a save function the version of the write-behind that it is
// saving. A key's later writes have higher versions, so an origin that applies
// only a higher one than it has keeps them in order whatever stalls. It reports
// false for a write that was not queued.
func WriteVersion(ctx context.Context) (version int64, ok bool) {
	if ctx.Value(nestedSetKey{}) != nil {
		return 0, false
	}
	return write.Version(ctx)
}

// nestedSetKey marks a Set that a save function has called, and whose own save
// must not take the outer write's version for its own.
type nestedSetKey struct{}

// Set writes a value as the endpoint's write block says. By default it saves the
// value under the guards and then invalidates its key, also if the save's outcome
// is unknown. With mode = "through" it caches the value, and with "behind" it
// returns once Redis has the write, which is saved later.
//
// After an error that matches [ErrRefused], nothing was written. After another
// failure the write may or may not take effect.
func (e *Endpoint[K, V]) Set(ctx context.Context, key K, value V, opts ...CallOption) error {
	if e.save == nil {
		return Permanent(fmt.Errorf("seawall: %s: Set needs WithSave at Bind", e.binding.Scope()))
	}
	call, err := e.call(modules.OpSet, key, opts)
	if err != nil {
		return err
	}
	call.Load = e.save
	if call.Value, err = e.own(value); err != nil {
		return err
	}
	if _, nested := WriteVersion(ctx); nested {
		ctx = context.WithValue(ctx, nestedSetKey{}, true)
	}
	return e.binding.Serve(ctx, call).Err
}
