package codec

import "reflect"

const (
	effort   = 4096 // values that Size looks at
	samples  = 16   // items that stand for a longer slice or map
	maxDepth = 64
	maxSize  = 1 << 30 // fits an int everywhere
)

// Size estimates the bytes that v holds. Its effort is bounded: a long slice or
// map is judged from a sample, and the far end of a deep structure is not counted.
// Nor is what lies behind a lock, or behind an unexported pointer or map.
func Size(v any) int {
	switch v := v.(type) {
	case nil:
		return 0
	case string:
		return len(v)
	case []byte:
		return len(v)
	}
	var s scale
	return int(min(s.boxed(reflect.ValueOf(v), 0), maxSize))
}

type scale struct {
	visits int
	seen   map[visit]bool
}

type visit struct {
	address uintptr
	length  int
	typ     reflect.Type
}

// first reports whether the pointer, slice or map v is new to the walk.
func (s *scale) first(v reflect.Value, length int) bool {
	key := visit{v.Pointer(), length, v.Type()}
	if s.seen[key] {
		return false
	}
	if s.seen == nil {
		s.seen = map[visit]bool{}
	}
	s.seen[key] = true
	return true
}

func (s *scale) boxed(v reflect.Value, depth int) float64 {
	return float64(v.Type().Size()) + s.behind(v, depth+1)
}

// behind is what v refers to, beyond its own bytes.
func (s *scale) behind(v reflect.Value, depth int) float64 {
	if v.Kind() == reflect.String {
		return float64(v.Len())
	}
	if s.visits++; s.visits > effort || depth > maxDepth {
		return 0
	}
	if kind := v.Kind(); !v.CanInterface() && (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Interface) {
		return 0 // see fields
	}
	var total float64
	switch v.Kind() {
	case reflect.Interface:
		if !v.IsNil() {
			total = s.boxed(v.Elem(), depth)
		}
	case reflect.Pointer:
		if !v.IsNil() && s.first(v, 0) {
			total = s.boxed(v.Elem(), depth)
		}
	case reflect.Struct:
		total = s.fields(v, depth)
	case reflect.Array:
		total = s.items(v, depth)
	case reflect.Slice:
		if v.Cap() > 0 && s.first(v, v.Len()) {
			total = float64(v.Cap())*float64(v.Type().Elem().Size()) + s.items(v, depth)
		}
	case reflect.Map:
		if v.Len() > 0 && s.first(v, 0) {
			total = s.entries(v, depth)
		}
	}
	return total
}

// fields keeps out of what may be live and shared, such as a handle of a database:
// to read a map while it is written ends the process.
func (s *scale) fields(v reflect.Value, depth int) (total float64) {
	for field := range v.Type().Fields() {
		if t := field.Type; t.PkgPath() == "sync" || t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "sync" {
			return 0
		}
	}
	for i := range v.NumField() {
		total += s.behind(v.Field(i), depth+1)
	}
	return total
}

func (s *scale) items(v reflect.Value, depth int) float64 {
	if v.Type().Elem().Kind() <= reflect.Complex128 {
		return 0 // bools and numbers refer to nothing
	}
	var total float64
	count, taken := min(v.Len(), samples), 0
	for ; taken < count && s.visits <= effort; taken++ {
		total += s.behind(v.Index(taken*v.Len()/count), depth+1)
	}
	return total * float64(v.Len()) / float64(max(taken, 1))
}

func (s *scale) entries(v reflect.Value, depth int) float64 {
	var total float64
	taken := 0
	for entry := v.MapRange(); taken < samples && s.visits <= effort && entry.Next(); taken++ {
		total += s.boxed(entry.Key(), depth) + s.boxed(entry.Value(), depth)
	}
	return total * float64(v.Len()) / float64(max(taken, 1))
}
