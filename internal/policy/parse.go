package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/seawall/seawall/modules"
)

const (
	kindEndpoint = string(TargetEndpoint)
	kindOrigin   = string(TargetOrigin)
	kindProfile  = "profile"
)

// headers are the top-level blocks, and how each is written.
var headers = map[string]struct {
	fewest, most int // labels
	example      string
}{
	"admin":      {0, 0, `admin { ... }`},
	"locals":     {0, 0, `locals { ... }`},
	"store":      {1, 2, `store "KIND" { ... } or store "KIND" "NAME" { ... }`},
	kindEndpoint: {1, 1, `endpoint "NAME" { ... }`},
	kindOrigin:   {1, 1, `origin "NAME" { ... }`},
	kindProfile:  {1, 1, `profile "NAME" { ... }`},
}

var namePattern = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9_.-]{1,%d}$`, maxNameBytes))

type parser struct {
	evaluator
	layout
	profiles map[string]*profile
	declared map[string]Position // by title

	// secrets are the settings that Redacted must blank.
	secrets []*hclsyntax.Attribute
}

// Parse reads the sources as one policy, and is the only step that looks at the
// environment. Its error is [Problems], and holds only what stops the work:
// syntax, limits and blanked secrets. [File.Resolve] reports the rest.
func Parse(sources ...Source) (*File, error) { return parse(sources, false) }

// ParseDetached is Parse for a rehearsal, which must neither need nor reach the
// policy's servers. It passes over the admin block, a store's settings but for
// timeout and enabled, and the locals that nothing else uses.
func ParseDetached(sources ...Source) (*File, error) { return parse(sources, true) }

func parse(sources []Source, detached bool) (*File, error) {
	p := &parser{
		evaluator: evaluator{text: map[string][]byte{}, locals: map[string]*local{}, files: map[string]string{}},
		profiles:  map[string]*profile{},
		declared:  map[string]Position{},
	}
	size := 0
	for _, src := range sources {
		if size += len(src.Data); size > maxSourceBytes {
			return nil, policyTooLarge(src.Name)
		}
		if _, repeated := p.text[src.Name]; repeated {
			return nil, Problems{{Position{File: src.Name}, "the file is given twice"}}
		}
		p.text[src.Name] = src.Data
	}
	var blocks hclsyntax.Blocks
	for _, src := range sources {
		body, problems := parseSource(src)
		if p.fatal = append(p.fatal, problems...); len(problems) == 0 {
			blocks = append(blocks, p.topLevel(body)...)
		}
	}
	if err := p.fatal.err(); err != nil {
		return nil, err
	}

	if locals := p.readLocals(blocks); detached {
		blocks = detach(blocks)
	} else {
		for _, a := range locals {
			p.settle(a.Name, a.NameRange)
		}
	}
	for _, b := range blocks {
		p.readTopLevel(b)
	}
	p.link()
	if err := p.fatal.err(); err != nil {
		return nil, err
	}
	file := &File{layout: p.layout, problems: p.problems}
	if !detached { // or the secrets that were passed over would show
		file.redacted = p.redact(sources)
	}
	return file, nil
}

func detach(blocks hclsyntax.Blocks) hclsyntax.Blocks {
	for _, b := range blocks {
		if b.Type == "store" {
			maps.DeleteFunc(b.Body.Attributes, func(name string, _ *hclsyntax.Attribute) bool {
				return name != "timeout" && name != "enabled"
			})
		}
	}
	return slices.DeleteFunc(blocks, func(b *hclsyntax.Block) bool { return b.Type == "admin" })
}

// topLevel returns the blocks of a file whose headers are sound.
func (p *parser) topLevel(body *hclsyntax.Body) hclsyntax.Blocks {
	for _, a := range body.Attributes {
		p.problems.add(positionOf(a.NameRange), "setting %s must be inside a block; shared values go in locals { ... }", quote(a.Name))
		p.secrets = append(p.secrets, a)
	}
	var sound hclsyntax.Blocks
	for _, b := range body.Blocks {
		if mistake := headerMistake(b); mistake != "" {
			p.problems.add(positionOf(b.TypeRange), "%s", mistake)
			p.skip(b)
			continue
		}
		sound = append(sound, b)
	}
	return sound
}

func headerMistake(b *hclsyntax.Block) string {
	header, known := headers[b.Type]
	if !known {
		if module, ok := modules.Lookup(b.Type); ok {
			return misplaced(b.Type, module.Place)
		}
		return "unknown block " + quote(b.Type) + choices(b.Type, slices.Sorted(maps.Keys(headers)))
	}
	if len(b.Labels) < header.fewest || len(b.Labels) > header.most {
		return "wrong number of labels: write " + header.example
	}
	for _, label := range b.Labels {
		if !namePattern.MatchString(label) || strings.Trim(label, ".") == "" {
			return fmt.Sprintf(`%s is not a valid name: use up to %d letters, digits, "_", "-" and "."`, quote(label), maxNameBytes)
		}
	}
	return ""
}

// skip passes over a block that is not understood, and so may hold secrets.
func (p *parser) skip(b *hclsyntax.Block) {
	p.secrets = slices.AppendSeq(p.secrets, maps.Values(b.Body.Attributes))
	for _, inner := range b.Body.Blocks {
		p.skip(inner)
	}
}

// declare reports whether this is the first thing with its title.
func (p *parser) declare(title string, at Position) bool {
	if first, repeated := p.declared[title]; repeated {
		p.problems.add(at, "%s is already declared at %s", title, first)
		return false
	}
	p.declared[title] = at
	return true
}

func attributesOf(b *hclsyntax.Block) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(b.Body.Attributes), func(x, y *hclsyntax.Attribute) int {
		return cmp.Compare(x.SrcRange.Start.Byte, y.SrcRange.Start.Byte)
	})
}

func (p *parser) readTopLevel(b *hclsyntax.Block) {
	at := positionOf(b.TypeRange)
	switch b.Type {
	case "admin":
		if admin := p.readModule("admin", b, newAdmin()); p.declare("admin", at) {
			p.admin = &admin
		}
	case "store":
		p.readStore(b)
	case kindEndpoint, kindOrigin, kindProfile:
		switch s := p.readSection(b); {
		case !p.declare(s.title(), at):
		case s.kind == kindEndpoint:
			p.endpoints = append(p.endpoints, s)
		case s.kind == kindOrigin:
			p.origins = append(p.origins, s)
		default:
			p.profiles[s.name] = &profile{section: s}
		}
	}
}

func (p *parser) readStore(b *hclsyntax.Block) {
	s, identity := store{kind: b.Labels[0]}, "a store without a name"
	if len(b.Labels) == 2 {
		s.name = b.Labels[1]
		identity = "a store named " + quote(s.name)
	}
	defaults, ok := modules.LookupStore(s.kind)
	if !ok {
		p.problems.add(positionOf(b.LabelRanges[0]), "unknown kind of store %s%s",
			quote(s.kind), cmp.Or(DidYouMean(s.kind, modules.Stores()), missingImport))
		p.skip(b)
		return
	}
	if s.block = p.readModule(s.title(), b, defaults()); p.declare(identity, s.at) {
		p.stores = append(p.stores, s)
	}
}
