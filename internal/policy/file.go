package policy

import (
	"maps"
	"slices"
)

// File is a parsed policy, with its expressions evaluated and its profiles
// merged. It is immutable, and safe for concurrent use.
type File struct {
	layout
	redacted []Source
	problems Problems // held back, so that Resolve can report all at once
}

// A layout is the blocks of a policy, before they are decoded.
type layout struct {
	stores             []store
	admin              *block
	origins, endpoints []section
}

type store struct {
	kind, name string
	block
}

// A section is an endpoint, an origin or a profile. Its own attributes are the
// settings of the embedded block.
type section struct {
	kind, name string
	block
	blocks map[string]block
}

type block struct {
	at       Position
	settings map[string]setting
	// faulty says that a mistake in the block has been reported.
	faulty bool
}

type setting struct {
	value
	at Position
}

// merged returns b with the settings of over on top. Neither is changed.
func (b block) merged(over block) block {
	settings := make(map[string]setting, len(b.settings)+len(over.settings))
	maps.Copy(settings, b.settings)
	maps.Copy(settings, over.settings)
	return block{at: over.at, settings: settings, faulty: b.faulty || over.faulty}
}

func (s section) title() string { return s.kind + " " + quote(s.name) }

func (s store) title() string {
	if s.name == "" {
		return "store " + quote(s.kind)
	}
	return "store " + quote(s.kind) + " " + quote(s.name)
}

// clone copies enough that blocks can be replaced without changing l.
func (l layout) clone() layout {
	l.stores = slices.Clone(l.stores)
	l.origins, l.endpoints = slices.Clone(l.origins), slices.Clone(l.endpoints)
	for _, sections := range [][]section{l.origins, l.endpoints} {
		for i := range sections {
			sections[i].blocks = maps.Clone(sections[i].blocks)
		}
	}
	return l
}
