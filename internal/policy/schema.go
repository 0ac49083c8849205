package policy

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/seawall/seawall/modules"
)

var (
	durationType    = reflect.TypeFor[time.Duration]()
	sizeType        = reflect.TypeFor[modules.Size]()
	secretType      = reflect.TypeFor[modules.Secret]()
	rawType         = reflect.TypeFor[json.RawMessage]()
	unmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// A field is one setting of a module, and the place where it is kept.
type field struct {
	name     string
	target   reflect.Value
	required bool
	oneOf    []string
}

type fields []field

// fieldsOf lists the tagged fields of a struct, embedded structs included.
func fieldsOf(module any) fields {
	v := reflect.Indirect(reflect.ValueOf(module))
	if v.Kind() != reflect.Struct {
		return nil
	}
	var all fields
	for _, f := range reflect.VisibleFields(v.Type()) {
		name, option, _ := strings.Cut(f.Tag.Get("hcl"), ",")
		if name == "" || name == "-" || !f.IsExported() {
			continue
		}
		target, err := v.FieldByIndexErr(f.Index)
		if err != nil {
			continue
		}
		words := strings.FieldsFunc(f.Tag.Get("oneof"), func(r rune) bool { return r == ',' || r == ' ' })
		all = append(all, field{name: name, target: target, required: option == "required", oneOf: words})
	}
	return all
}

func (fs fields) find(name string) (field, bool) {
	i := slices.IndexFunc(fs, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{}, false
	}
	return fs[i], true
}

func (fs fields) names() []string {
	names := make([]string, len(fs))
	for i, f := range fs {
		names[i] = f.name
	}
	return names
}

// withEnabled adds the setting that every block has.
func (fs fields) withEnabled(enabled *bool) fields {
	return append(fs, field{name: "enabled", target: reflect.ValueOf(enabled).Elem()})
}

func (fs fields) unknown(name string) string {
	return "unknown setting " + quote(name) + choices(name, fs.names())
}

func (f field) isSecret() bool {
	t := f.target.Type()
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t == secretType
}

// Settings returns the settings of a decoded struct as an override would spell
// them. Secrets are hidden, and what is nil is null.
func Settings(module any) map[string]json.RawMessage {
	settings := map[string]json.RawMessage{}
	for _, f := range fieldsOf(module) {
		settings[f.name] = toJSON(spell(f.target))
	}
	return settings
}

func spell(v reflect.Value) any {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return nil
	case kind == reflect.Pointer:
		return spell(v.Elem())
	}
	addressable := reflect.New(v.Type())
	addressable.Elem().Set(v)
	switch p := addressable.Interface().(type) {
	case *time.Duration:
		return FormatDuration(*p)
	case *modules.Size:
		return formatSize(*p)
	case *json.RawMessage:
		return *p
	case encoding.TextMarshaler: // a Secret too
		text, err := p.MarshalText()
		if err != nil {
			return nil
		}
		return string(text)
	case interface {
		encoding.TextUnmarshaler
		fmt.Stringer
	}:
		return p.String()
	}
	switch v.Kind() {
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = spell(v.Index(i))
		}
		return items
	case reflect.Map:
		items := map[string]any{}
		for key, item := range v.Seq2() {
			items[key.String()] = spell(item)
		}
		return items
	}
	return v.Interface()
}
