package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// Invalidate drops keys in the context's partition.
func (b *Binding) Invalidate(ctx context.Context, keys ...string) error {
	v := b.view.Load()
	if v.route == nil {
		return modules.ErrClosed
	}
	partition, err := v.partition(ctx)
	if err != nil {
		return err
	}
	subjects := make([]modules.Subject, len(keys))
	for i, key := range keys {
		if err := checkLength("key", key, maxName); err != nil {
			return err
		}
		subjects[i] = keySubject(v.scope.Endpoint, partition, key)
	}
	return b.e.invalidate(ctx, subjects)
}

// CheckKey returns why no binding of the endpoint could have spelled a key so. It
// returns nil if one could, or if none can tell.
func (e *Engine) CheckKey(endpoint, key string) (err error) {
	e.mu.Lock()
	var bindings []*Binding
	if s := e.sites[modules.Scope{Endpoint: endpoint}]; s != nil {
		bindings = slices.Clone(s.bindings[1:])
	}
	e.mu.Unlock()
	for _, b := range bindings {
		if b.typ.ParseKey == nil {
			return nil
		}
		if _, err = b.typ.ParseKey(key); err == nil {
			return nil
		}
	}
	return err
}

// InvalidateEndpoint drops all of an endpoint's entries, in every partition.
func (e *Engine) InvalidateEndpoint(ctx context.Context, endpoint string) error {
	if _, err := e.Plain(endpoint); err != nil {
		return err
	}
	return e.invalidate(ctx, []modules.Subject{endpointSubject(endpoint)})
}

// InvalidateTags drops the tagged entries of the context's partition, and those
// of endpoints that have no partitions.
func (e *Engine) InvalidateTags(ctx context.Context, tags ...string) error {
	partitions := []string{""}
	partitioned := func(s policy.Section) bool { return s.Partitioned }
	if endpoints := e.current.Load().policy.Endpoints; slices.ContainsFunc(endpoints, partitioned) {
		partition := e.opts.PartitionOf(ctx)
		if err := checkLength("partition", partition, maxPartition); err != nil {
			return err
		}
		if partition != "" {
			partitions = append(partitions, partition)
		} else if !e.cachesUnpartitioned() {
			return fmt.Errorf("%w, and every cached endpoint needs one", modules.ErrNoPartition)
		}
	}
	var subjects []modules.Subject
	for _, tag := range tags {
		if err := checkLength("tag", tag, maxName); err != nil {
			return err
		}
		for _, partition := range partitions {
			subjects = append(subjects, tagSubject(partition, tag))
		}
	}
	return e.invalidate(ctx, subjects)
}

func (e *Engine) cachesUnpartitioned() bool {
	for _, rt := range e.current.Load().routes {
		if rt.cached && !rt.section.Partitioned {
			return true
		}
	}
	return false
}

// WithPartition returns a context for a partition that an operator has named.
func (e *Engine) WithPartition(ctx context.Context, partition string) context.Context {
	return e.opts.WithPartition(ctx, partition)
}

func (e *Engine) invalidate(ctx context.Context, subjects []modules.Subject) error {
	if e.shut.Load() {
		return modules.ErrClosed
	}
	if len(subjects) == 0 {
		return nil
	}
	e.journal.void(subjects, true)
	// A write that has happened needs its invalidation, even if its caller has left.
	return e.deliver(context.WithoutCancel(ctx), subjects)
}
