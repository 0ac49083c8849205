package policy

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/seawall/seawall/modules"
)

const missingImport = "; is the package that registers it imported?"

// originAttributes and endpointAttributes are what a section may set outside
// its blocks. A profile may set what an endpoint may.
type originAttributes struct {
	Use []string `hcl:"use"`
}

type endpointAttributes struct {
	Attributes
	Origin string   `hcl:"origin"`
	Use    []string `hcl:"use"`
}

func newEndpointAttributes() *endpointAttributes {
	return &endpointAttributes{Attributes: Attributes{Mode: ModeNormal}}
}

func newAdmin() *Admin { return &Admin{Listen: "127.0.0.1:2020"} }

func (p *parser) readSection(b *hclsyntax.Block) section {
	s := section{kind: b.Type, name: b.Labels[0], blocks: map[string]block{}}
	known := fieldsOf(newEndpointAttributes())
	if s.kind == kindOrigin {
		known = fieldsOf(&originAttributes{})
	}
	s.block = p.readSettings(s.title(), b, known, func(name string) string {
		if _, isModule := modules.Lookup(name); isModule {
			return name + " is a block: write " + name + " { ... }"
		}
		return known.unknown(name)
	})
	for _, inner := range b.Body.Blocks {
		at := positionOf(inner.TypeRange)
		module, mistake := moduleFor(s.kind, inner.Type)
		if _, isTopLevel := headers[inner.Type]; isTopLevel && mistake != "" {
			mistake = "block " + quote(inner.Type) + " belongs at the top level"
		} else if mistake == "" && len(inner.Labels) > 0 {
			mistake = "block " + quote(inner.Type) + " takes no label"
		}
		if mistake != "" {
			p.problems.add(at, "%s: %s", s.title(), mistake)
			p.skip(inner)
			s.faulty = true
			continue
		}
		read := p.readModule(s.title()+": "+inner.Type, inner, module.Defaults())
		if first, repeated := s.blocks[inner.Type]; repeated {
			p.problems.add(at, "%s: %s is already declared at %s", s.title(), inner.Type, first.at)
			s.faulty = true
			continue
		}
		s.blocks[inner.Type] = read
	}
	return s
}

// moduleFor finds a module that may stand in a kind of section, or says why not.
func moduleFor(kind, name string) (module modules.Registration, mistake string) {
	module, ok := modules.Lookup(name)
	switch {
	case !ok:
		return module, "unknown block " + quote(name) + cmp.Or(DidYouMean(name, modules.Blocks()), missingImport)
	case kind == kindEndpoint && module.Place&modules.InEndpoint == 0,
		kind == kindOrigin && module.Place&modules.InOrigin == 0:
		return module, misplaced(name, module.Place)
	}
	return module, ""
}

func misplaced(name string, place modules.Place) string {
	where := "an endpoint or an origin"
	switch place {
	case modules.InEndpoint:
		where = "an endpoint"
	case modules.InOrigin:
		where = "an origin"
	}
	return "block " + quote(name) + " belongs in " + where
}

func (p *parser) readModule(title string, b *hclsyntax.Block, module any) block {
	known := fieldsOf(module).withEnabled(new(bool))
	read := p.readSettings(title, b, known, known.unknown)
	p.refuseInnerBlocks(title, b)
	read.faulty = read.faulty || len(b.Body.Blocks) > 0
	return read
}

func (p *parser) refuseInnerBlocks(title string, b *hclsyntax.Block) {
	for _, inner := range b.Body.Blocks {
		p.problems.add(positionOf(inner.TypeRange),
			"%s: a block cannot stand here; move %s out, or make it a setting with =", title, quote(inner.Type))
		p.skip(inner)
	}
}

// readSettings keeps the settings that decode. Trying them here reports a
// mistake in a profile once, however many sections use it, or none.
func (p *parser) readSettings(title string, b *hclsyntax.Block, known fields, unknown func(name string) string) block {
	read := block{at: positionOf(b.TypeRange), settings: map[string]setting{}}
	for _, a := range attributesOf(b) {
		at := positionOf(a.NameRange)
		f, ok := known.find(a.Name)
		if !ok || f.isSecret() {
			p.secrets = append(p.secrets, a)
		}
		if !ok {
			p.problems.add(at, "%s: %s", title, unknown(a.Name))
			read.faulty = true
			continue
		}
		v, ok := p.evaluate(a.Expr)
		if !ok {
			read.faulty = true
		} else if err := f.decode(v); err != nil {
			p.problems.add(at, "%s: %v", title, err)
			read.faulty = true
		} else if v.data != nil {
			read.settings[a.Name] = setting{v, at}
		}
	}
	return read
}

// uses returns the names of the profiles that a section uses.
func (s section) uses() []string {
	var a originAttributes
	_ = fieldsOf(&a)[0].decode(s.settings["use"].value) // readSettings has tried it
	return slices.Compact(a.Use)
}
