package seawall

import (
	"context"
	"fmt"

	"github.com/seawall/seawall/modules"
)

type saveFunc[K comparable, V any] func(context.Context, K, V) error

func (save saveFunc[K, V]) Load(ctx context.Context, call modules.Call) (any, error) {
	return nil, save(ctx, call.Arg.(K), as[V](call.Value))
}

// WithSave gives [Endpoint.Set] the function that writes to the origin.
func WithSave[K comparable, V any](save func(context.Context, K, V) error) BindOption {
	return BindOption{"WithSave", saveFunc[K, V](save)}
}

// Set saves a value under the endpoint's guards and then invalidates its key,
// also if the save's outcome is unknown.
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
	return e.binding.Serve(ctx, call).Err
}
