package engine

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// link is an open store, and its [modules.StoreHost]. Generations whose store
// settings are equal share one.
type link struct {
	e     *Engine
	block policy.Store
	store modules.Store
	users atomic.Int32

	mu    sync.Mutex
	down  error
	since time.Time
}

// opener returns the link for a store block, given that of the policy before.
type opener func(s policy.Store, was *link) (*link, error)

func (e *Engine) openLink(s policy.Store, was *link) (*link, error) {
	if was != nil && reflect.DeepEqual(was.block.Module, s.Module) {
		was.users.Add(1)
		return was, nil
	}
	l := &link{e: e, block: s, since: time.Now()}
	l.users.Store(1)
	open := e.opts.OpenStore
	if open == nil {
		open = s.Module.Open
	}
	var err error
	l.store, err = open(l)
	return l, err
}

// offlineLink stands in while a policy is only checked. Modules see that there
// is a store, and do not call it before they are live.
func offlineLink(s policy.Store) *link {
	return &link{block: s, store: struct{ modules.Store }{}}
}

func (l *link) release() {
	if l.users.Add(-1) != 0 {
		return
	}
	if err := l.store.Close(); err != nil {
		l.Logger().Warn("closing failed", "error", err)
	}
}

func (l *link) Name() string         { return l.block.Name }
func (l *link) Extras() []any        { return l.e.opts.Extras }
func (l *link) Logger() hclog.Logger { return l.e.log.Named(l.block.Kind) }

func (l *link) holdsCache() bool { return l.block.Name == "" }

func (l *link) Health(down error) {
	l.mu.Lock()
	changed := (down == nil) != (l.down == nil)
	if l.down = down; changed {
		l.since = time.Now()
	}
	l.mu.Unlock()
	switch {
	case !changed:
	case !l.holdsCache() && down != nil:
		l.Logger().Warn("store is down", "store", l.block.Name, "error", down)
	case !l.holdsCache():
		l.Logger().Info("store is back", "store", l.block.Name)
	case down != nil:
		l.e.Emit(modules.Event{Kind: modules.EventStoreDown, Detail: down.Error(), Trouble: true})
	default:
		l.e.outbox.wake()
		l.e.Emit(modules.Event{Kind: modules.EventStoreUp})
	}
}

func (l *link) Invalidated(subjects ...modules.Subject) {
	if l.holdsCache() {
		l.e.journal.void(subjects, false)
	}
}

func (l *link) Missed() {
	if l.holdsCache() {
		l.e.journal.missed()
		l.Received(nil)
	}
}

func (l *link) Received(message []byte) {
	if receive := l.e.inbox.Load(); receive != nil && l.holdsCache() {
		(*receive)(message)
	}
}

// Store returns the store that holds the cache, or nil. A store that is
// switched off still carries invalidations and messages, and so can be switched
// on again. A reload may close it, after which its methods fail.
func (e *Engine) Store() modules.Store { return e.current.Load().store("") }

// Receive sets the function that gets other instances' messages, and nil when
// some may have been lost. It must not block.
func (e *Engine) Receive(receive func(message []byte)) { e.inbox.Store(&receive) }

// Demote turns every copy in memory stale.
func (e *Engine) Demote() { e.journal.missed() }

func (g *generation) storeEnabled() bool {
	for _, s := range g.policy.Stores {
		if s.Name == "" {
			return s.Enabled
		}
	}
	return false
}

// announceStore makes switching the store off and on look like an outage, and
// ends the outage of a store that has been replaced.
func (e *Engine) announceStore(old, g *generation) {
	switch was, is := old.links[""], g.links[""]; {
	case was == nil || is == nil:
	case old.storeEnabled() && !g.storeEnabled():
		e.Emit(modules.Event{Kind: modules.EventStoreDown, Detail: "switched off", Trouble: true})
	case !g.storeEnabled():
	case !old.storeEnabled():
		e.Emit(modules.Event{Kind: modules.EventStoreUp, Detail: "switched on"})
	case was != is && was.isDown() && !is.isDown():
		e.Emit(modules.Event{Kind: modules.EventStoreUp, Detail: "replaced"})
	}
}

func (l *link) isDown() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.down != nil
}
