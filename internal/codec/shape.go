package codec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"
	"slices"
)

// Shape returns a short alphanumeric hash of t as encoding/json sees it. It
// changes when a field is renamed, added or retyped, and not when a plain type
// is renamed or its fields are reordered.
func Shape(t reflect.Type) string { return shape(t, false) }

// GoShape is Shape for any other encoding, which may use each exported field, its
// place and all its tags.
func GoShape(t reflect.Type) string { return shape(t, true) }

func shape(t reflect.Type, opaque bool) string {
	hash := sha256.New()
	(&shaper{out: hash, opaque: opaque, seen: map[reflect.Type]int{}}).write(t)
	return hex.EncodeToString(hash.Sum(nil)[:5])
}

type shaper struct {
	out io.Writer
	// opaque says that the rules of JSON do not hold here.
	opaque bool
	// seen numbers the structs. Each is written once, which ends cycles and
	// keeps a densely connected model from taking exponential time.
	seen map[reflect.Type]int
	next int
}

func (s *shaper) write(t reflect.Type) {
	if t == nil {
		return
	}
	if marshals(t) || unmarshals(t) {
		fmt.Fprintf(s.out, "<%s %s>", t.PkgPath(), t)
		defer func(was bool) { s.opaque = was }(s.opaque)
		s.opaque = true
	}
	if n, ok := s.seen[t]; ok {
		fmt.Fprintf(s.out, "#%d", n)
		return
	}
	fmt.Fprintf(s.out, "%s(", t.Kind())
	switch t.Kind() {
	case reflect.Array:
		fmt.Fprint(s.out, t.Len())
		s.write(t.Elem())
	case reflect.Map:
		s.write(t.Key())
		s.within(t)
	case reflect.Pointer, reflect.Slice:
		s.within(t)
	case reflect.Struct:
		s.seen[t], s.next = s.next, s.next+1
		for _, f := range s.fields(t) {
			fmt.Fprintf(s.out, "%q%q", f.name, f.options)
			s.write(f.typ)
		}
	}
	fmt.Fprint(s.out, ")")
}

func (s *shaper) fields(t reflect.Type) (fields []field) {
	if !s.opaque {
		fields = slices.DeleteFunc(fieldsOf(t), func(f field) bool { return f.dropped != "" })
		slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
		return fields
	}
	// Unexported fields are left out, or a new release of Go would empty the cache.
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous {
			fields = append(fields, field{name: f.Name, options: string(f.Tag), typ: f.Type})
		}
	}
	return fields
}

// within writes the element of t, which may be t again: type Tree []Tree.
func (s *shaper) within(t reflect.Type) {
	s.seen[t], s.next = s.next, s.next+1
	s.write(t.Elem())
	delete(s.seen, t) // or naming one of two []string would change the shape
}
