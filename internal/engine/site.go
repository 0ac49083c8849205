package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// site is what an endpoint or an origin keeps across reloads.
type site struct {
	e   *Engine
	key modules.Scope
	// plain serves calls that have no values. It is also bindings[0].
	plain    *Binding
	bindings []*Binding // guarded by Engine.mu
	tally    tally

	mu     sync.Mutex
	tables map[tableKey]*table
}

type tableKey struct {
	value   reflect.Type
	variant string
}

// siteKey leaves out an endpoint's origin, which a reload may change.
func siteKey(s modules.Scope) modules.Scope {
	if s.IsOrigin() {
		return s
	}
	return modules.Scope{Endpoint: s.Endpoint}
}

func newSite(e *Engine, scope modules.Scope) *site {
	s := &site{e: e, key: siteKey(scope)}
	s.plain = s.newBinding(modules.Type{}, scope)
	s.bindings = []*Binding{s.plain}
	return s
}

func (s *site) newBinding(t modules.Type, scope modules.Scope) *Binding {
	b := &Binding{e: s.e, site: s, typ: t}
	b.view.Store(&view{scope: scope})
	return b
}

// view is a binding under one policy. It has no route before the binding is
// live, or after Close.
type view struct {
	*route
	scope modules.Scope
	typ   *modules.Type
	table *table
	// store is nil unless the endpoint's entries live there.
	store    modules.Store
	storeOff bool
	// quick says that hits come from memory.
	quick bool
}

// follow points the bindings at a new policy, in which rt is the site's route
// or nil. It reports whether the site is still needed.
func (s *site) follow(g *generation, rt *route) bool {
	needed := rt != nil || len(s.bindings) > 1
	if rt == nil {
		rt = bareRoute(g, s)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.tables
	s.tables = map[tableKey]*table{}
	for _, b := range s.bindings {
		v := &view{route: rt, scope: rt.section.Scope, typ: &b.typ}
		if b.typ.Value != nil {
			// Tables outlast a spell without caching, such as bypass mode.
			key := tableKey{b.typ.Value, variant(&b.typ, rt.section.Attributes)}
			if s.tables[key] = cmp.Or(s.tables[key], was[key]); s.tables[key] == nil {
				s.tables[key] = newTable(s.e, rt, key.variant)
			}
			v.useTiers(s.tables[key])
		}
		b.view.Store(v)
	}
	return needed
}

func (v *view) useTiers(t *table) {
	t.adopt(&v.plan)
	v.table = t
	v.quick = v.cached && v.plan.Memory
	if l := v.g.links[""]; l != nil && v.cached && v.plan.Store && v.typ.Encode != nil {
		v.store, v.storeOff = l.store, !v.g.storeEnabled()
	}
}

// variant names the entries that a binding can read under an endpoint's
// attributes. It is part of the stored format.
func variant(t *modules.Type, a policy.Attributes) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %t", strconv.Quote(t.Shape), strconv.Quote(a.Version), a.Partitioned))
	return hex.EncodeToString(sum[:6])
}

func (s *site) allTables() []*table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tables))
}

// Bind joins an endpoint to a type. From then on, a policy must have it.
func (e *Engine) Bind(endpoint string, t modules.Type) (*Binding, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bind(modules.Scope{Endpoint: endpoint}, t, true)
}

// Attach is [modules.Runtime.Attach].
func (e *Engine) Attach(scope modules.Scope, t modules.Type) (modules.Binding, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.sites[siteKey(scope)]; s != nil {
		for _, b := range s.bindings {
			if !b.required && b.typ.Value == t.Value {
				return b, nil
			}
		}
	}
	b, err := e.bind(siteKey(scope), t, false)
	if err != nil {
		return nil, err
	}
	return b, nil
}

type expectation struct {
	typ   modules.Type
	takes func(modules.Section) bool
}

// Expect is [modules.Runtime.Expect].
func (e *Engine) Expect(t modules.Type, takes func(modules.Section) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.expected[t.Value] = expectation{t, takes}
}

func (e *Engine) bind(key modules.Scope, t modules.Type, required bool) (*Binding, error) {
	if e.closed {
		return nil, modules.ErrClosed
	}
	g := e.current.Load()
	rt, err := g.route(key)
	if err != nil {
		return nil, err
	}
	s := rt.site
	b := s.newBinding(t, rt.section.Scope)
	b.required = required
	work, problems := rt.prepare(b)
	if len(problems) > 0 {
		return nil, tidy(problems)
	}
	s.bindings = append(s.bindings, b)
	s.follow(g, rt)
	for _, w := range work {
		w.host.start(w.run)
	}
	return b, nil
}

// Plain returns the endpoint's binding for calls that have no values.
func (e *Engine) Plain(endpoint string) (*Binding, error) {
	rt, err := e.current.Load().route(modules.Scope{Endpoint: endpoint})
	if err != nil {
		return nil, err
	}
	return rt.site.plain, nil
}

// HasBlock reports whether an endpoint has a block, even one switched off.
func (e *Engine) HasBlock(endpoint, block string) bool {
	rt := e.current.Load().routes[modules.Scope{Endpoint: endpoint}]
	return rt != nil && slices.ContainsFunc(rt.blocks, func(b placedBlock) bool { return b.Name == block })
}

// UnknownError says that the policy has no such endpoint or origin.
type UnknownError struct {
	Scope modules.Scope
	// Known are the policy's endpoints.
	Known []string
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("seawall: the policy has no %s%s", e.Scope, policy.DidYouMean(e.Scope.Endpoint, e.Known))
}

func (g *generation) route(key modules.Scope) (*route, error) {
	if rt := g.routes[key]; rt != nil {
		return rt, nil
	}
	err := &UnknownError{Scope: key}
	for _, s := range g.outline.Endpoints {
		err.Known = append(err.Known, s.Scope.Endpoint)
	}
	return nil, err
}
