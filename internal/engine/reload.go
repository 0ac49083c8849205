package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// Load builds a policy beside the one in force and swaps it in, or changes
// nothing. Mistakes in it come back as [policy.Problems].
//
// If last is not nil, it runs when nothing else can fail any more, and may still
// reject the policy. It must not call Load, Bind, Attach or Close.
func (e *Engine) Load(file *policy.File, overrides []policy.Override, last func(*policy.Policy) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return modules.ErrClosed
	}
	g, err := e.build(file, overrides, e.openLink)
	if err == nil && last != nil {
		err = last(g.policy)
	}
	if err != nil {
		if g != nil {
			g.release()
		}
		return err
	}
	e.commit(g)
	return nil
}

// build provisions a generation. If it returns one, even with an error, that
// must be committed or released.
func (e *Engine) build(file *policy.File, overrides []policy.Override, open opener) (*generation, error) {
	p, err := file.Resolve(overrides)
	var problems policy.Problems
	if err != nil && (p == nil || !errors.As(err, &problems)) {
		return nil, err
	}
	g := newGeneration(e, p)
	old := e.current.Load()

	for _, s := range p.Stores {
		l, err := open(s, old.links[s.Name])
		if err != nil {
			problems = append(problems, s.Site.Problems(err)...)
			l = offlineLink(s)
		}
		g.links[s.Name] = l
	}
	origins := map[string]*policy.Section{}
	for i := range p.Origins {
		s := &p.Origins[i]
		origins[s.Scope.Origin] = s
		problems = append(problems, g.provision(s, nil, old)...)
		g.outline.Origins = append(g.outline.Origins, g.compile(s, nil).outline())
	}
	for i := range p.Endpoints {
		s := &p.Endpoints[i]
		origin := origins[s.Scope.Origin]
		problems = append(problems, g.provision(s, origin, old)...)
		g.outline.Endpoints = append(g.outline.Endpoints, g.compile(s, origin).outline())
	}
	if len(problems) == 0 {
		problems = e.rebind(g)
	}
	if len(problems) > 0 {
		return g, tidy(problems)
	}
	g.warnings = tidy(append(g.warnings, p.Warnings...))
	return g, nil
}

// rebind checks the program's bindings against a new policy.
func (e *Engine) rebind(g *generation) (problems policy.Problems) {
	for _, x := range e.expected {
		for _, rt := range g.routes {
			if x.takes(rt.outline()) {
				_, found := rt.prepare(rt.site.newBinding(x.typ, rt.section.Scope))
				problems = append(problems, found...)
			}
		}
	}
	for key, s := range e.sites {
		rt := g.routes[key]
		for _, b := range s.bindings {
			switch {
			case rt != nil:
				work, found := rt.prepare(b)
				problems = append(problems, found...)
				for _, w := range work {
					w.host.Go(w.run)
				}
			case b.required:
				problems = append(problems, policy.Problem{
					Position: policy.Position{File: "policy"},
					Message:  fmt.Sprintf("%s is missing, but the running program is bound to it", key),
				})
			}
		}
	}
	return problems
}

func (e *Engine) commit(g *generation) {
	old := e.current.Load()
	for key, rt := range g.routes {
		e.sites[key] = rt.site
	}
	for _, h := range g.hosts {
		for _, apply := range h.live {
			apply()
		}
	}
	for key, s := range e.sites {
		if !s.follow(g, g.routes[key]) {
			delete(e.sites, key)
		}
	}
	e.current.Store(g)
	if was := old.links[""]; was != nil && was != g.links[""] {
		e.journal.missed() // what the new store's users invalidated went unheard
	}
	for _, h := range g.hosts {
		for _, work := range h.work {
			h.start(work)
		}
	}
	old.retire()
	e.announceStore(old, g)
}

// Warnings returns what is legal but unwise in the policy in force.
func (e *Engine) Warnings() policy.Problems { return e.current.Load().warnings }

// tidy sorts problems by position and drops repeats, which an origin's blocks
// and profiles produce.
func tidy(problems policy.Problems) policy.Problems {
	slices.SortFunc(problems, func(a, b policy.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}
