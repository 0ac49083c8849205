package keys

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	marshalerType = reflect.TypeFor[encoding.TextMarshaler]()
	appenderType  = reflect.TypeFor[encoding.TextAppender]()
	timeType      = reflect.TypeFor[time.Time]()
)

// A part is one scalar of a key.
type part struct {
	typ      reflect.Type
	marshals bool
	appends  bool
	index    []int
	name     string    // as in Shop.ID
	aliases  [2]string // the path and the last name, folded
}

func partsOf(t reflect.Type, index []int, path []string) ([]part, error) {
	p := part{typ: t, index: index, name: strings.Join(path, ".")}
	if len(path) > 0 {
		p.aliases = [2]string{fold(p.name), fold(path[len(path)-1])}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return nil, p.blame(errors.New("a pointer can be nil, and what it points to can change; use the value"))
	case reflect.Interface:
		return nil, p.blame(errors.New(`an interface can hold both 1 and "1"; use a concrete type`))
	}
	if p.marshals = hasOwn(t, marshalerType); p.marshals {
		p.appends = hasOwn(t, appenderType)
		return []part{p}, nil
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String, t.Kind() == reflect.Bool, zero.CanInt(), zero.CanUint():
		return []part{p}, nil
	case zero.CanFloat(), zero.CanComplex():
		return nil, p.blame(errors.New("floating-point numbers that look alike can differ, and NaN equals nothing; use an integer in a fixed unit, or a string"))
	case t.Kind() != reflect.Struct:
		return nil, p.blame(fmt.Errorf("%s has no single spelling; use a string, an integer, a struct of those, or a type with MarshalText", t))
	}
	var parts []part
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		// The exported fields of an embedded struct are in reach even if it is not.
		promotes := f.Anonymous && f.Type.Kind() == reflect.Struct && !hasOwn(f.Type, marshalerType)
		if !f.IsExported() && !promotes {
			return nil, p.blame(fmt.Errorf("keys that differ only in the unexported field %s would collide; export it, or give %s a MarshalText method and embed no type that has one", f.Name, t))
		}
		inner, err := partsOf(f.Type, slices.Concat(index, f.Index), slices.Concat(path, []string{f.Name}))
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// hasOwn distrusts a struct that embeds a type with the method: it may be the
// promoted one, which ignores the other fields.
func hasOwn(t, method reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(method) || reflect.PointerTo(f.Type).Implements(method)) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(method)
}

func (p *part) blame(err error) error {
	if p.name == "" {
		return err
	}
	return fmt.Errorf("field %s: %w", p.name, err)
}

func (p *part) in(key reflect.Value) reflect.Value {
	if len(p.index) == 0 {
		return key
	}
	return key.FieldByIndex(p.index)
}

func (p *part) shape() string {
	switch kind := p.typ.Kind(); {
	case p.marshals:
		return p.typ.String()
	case kind == reflect.String, kind == reflect.Bool:
		return kind.String()
	}
	return "int"
}

func (p *part) append(dst []byte, v reflect.Value) ([]byte, error) {
	switch {
	case p.typ == timeType:
		return v.Addr().Interface().(*time.Time).UTC().AppendText(dst)
	case p.appends:
		return v.Addr().Interface().(encoding.TextAppender).AppendText(dst)
	case p.marshals:
		text, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
		return append(dst, text...), err
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case v.CanUint():
		return strconv.AppendUint(dst, v.Uint(), 10), nil
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(dst, v.Bool()), nil
	}
	return append(dst, v.String()...), nil
}

func (p *part) parse(v reflect.Value, text string) error {
	switch {
	case p.marshals:
		unmarshaler, ok := v.Addr().Interface().(encoding.TextUnmarshaler)
		if !ok {
			return fmt.Errorf("%s has no UnmarshalText method", p.typ)
		}
		return unmarshaler.UnmarshalText([]byte(text))
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, p.typ.Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, p.typ.Bits())
		v.SetUint(n)
		return err
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return err
	}
	v.SetString(text)
	return nil
}
