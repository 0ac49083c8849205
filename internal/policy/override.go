package policy

import (
	"slices"
)

var overridden = Position{File: "override"}

func (r *resolver) refuse(format string, args ...any) { r.problems.add(overridden, format, args...) }

func (r *resolver) override(o Override) {
	switch o.Target.Kind {
	case TargetEndpoint:
		r.overrideSections(o, r.endpoints)
	case TargetOrigin:
		r.overrideSections(o, r.origins)
	case TargetStore:
		r.overrideStore(o)
	default:
		kind := string(o.Target.Kind)
		r.refuse("unknown kind of target %s%s", quote(kind), choices(kind, []string{kindEndpoint, kindOrigin, "store"}))
	}
}

func (r *resolver) overrideStore(o Override) {
	i := slices.IndexFunc(r.stores, func(s store) bool { return s.name == "" })
	switch {
	case o.Target.Name != "" && o.Target.Name != "*" || o.Target.Module != "":
		r.refuse("only the store without a name can be overridden")
	case i < 0:
		r.refuse("the policy has no store for the cache")
	default:
		s := &r.stores[i]
		if patch, ok := r.patch(s.title(), o, fields{}.withEnabled(new(bool)), "enabled"); ok {
			s.block = s.patched(patch)
		}
	}
}

func (r *resolver) overrideSections(o Override, sections []section) {
	t, kind := o.Target, string(o.Target.Kind)
	title := kind + " " + quote(t.Name)
	var patch block
	var ok bool
	switch module, mistake := moduleFor(kind, t.Module); {
	case t.Module == "" && t.Kind == TargetOrigin:
		r.refuse("%s: name one of its blocks, since an origin has no settings of its own", title)
	case t.Module == "":
		patch, ok = r.patch(title, o, fieldsOf(newEndpointAttributes()), "mode")
	case mistake != "":
		r.refuse("%s: %s", title, mistake)
	default:
		patch, ok = r.patch(title+": "+t.Module, o, fieldsOf(module.Defaults()).withEnabled(new(bool)), "")
	}
	if !ok {
		return
	}

	var names []string
	matched := false
	for i := range sections {
		s := &sections[i]
		names = append(names, s.name)
		b, has := s.blocks[t.Module]
		switch {
		case t.Name != s.name && t.Name != "*":
			continue
		case t.Module == "":
			s.block = s.patched(patch)
		case has:
			s.blocks[t.Module] = b.patched(patch)
		case t.Name == "*":
			continue
		default:
			s.blocks[t.Module] = patch
		}
		matched = true
	}
	switch {
	case matched:
	case t.Name != "*":
		r.refuse("unknown %s%s", title, DidYouMean(t.Name, names))
	case t.Module != "":
		r.refuse("no %s has a %s block", kind, t.Module)
	default:
		r.refuse("the policy has no %s", kind)
	}
}

// warnOfSecondGuards finds overrides that were likely meant for an endpoint's origin.
func (p *Policy) warnOfSecondGuards() {
	for _, e := range p.Endpoints {
		i := slices.IndexFunc(p.Origins, func(o Section) bool { return o.Scope.Origin == e.Scope.Origin })
		for _, b := range e.Blocks {
			if i >= 0 && b.Site.Block == overridden && slices.ContainsFunc(p.Origins[i].Blocks, func(o Block) bool { return o.Name == b.Name }) {
				p.Warnings.add(overridden, "%s: this adds a second %s, with its defaults; to change the one in force, name origin %s",
					b.Site.Title, b.Name, quote(e.Scope.Origin))
			}
		}
	}
}

func (b block) patched(patch block) block {
	patch.at = b.at
	return b.merged(patch)
}

// patch checks an override's settings and makes a block of them. If only is not
// empty, it is the one setting that may be changed. A null stays in the block,
// where it covers the file's value and so restores the default.
func (r *resolver) patch(title string, o Override, known fields, only string) (block, bool) {
	patch := block{at: overridden, settings: map[string]setting{}}
	before := len(r.problems)
	for name, raw := range o.Settings {
		f, found := known.find(name)
		data, valid := fromJSON(raw)
		switch {
		case only != "" && name != only:
			r.refuse("%s: %s cannot be overridden, only %q can%s", title, quote(name), only, DidYouMean(name, []string{only}))
		case !found:
			r.refuse("%s: %s", title, known.unknown(name))
		case !valid:
			r.refuse("%s: %s is not valid JSON", title, name)
		case f.isSecret():
			// What Settings shows in place of a secret can be sent back, and changes nothing.
			if data != nil && data != "" && !isBlanked(data) {
				r.refuse("%s: %s is a secret, and cannot be overridden; change the file and reload", title, name)
			}
		default:
			if err := f.decode(value{data: data}); err != nil {
				r.refuse("%s: %v", title, err)
			}
			patch.settings[name] = setting{value{data: data}, overridden}
		}
	}
	return patch, len(r.problems) == before
}

func isBlanked(data any) bool {
	return slices.Equal(slices.Compact(texts(data)), []string{placeholder})
}
