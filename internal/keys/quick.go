package keys

import (
	"reflect"
	"strconv"
	"unsafe"
)

type quickKind uint8

const (
	notQuick quickKind = iota
	quickString
	quickSigned
	quickUnsigned
)

func quickKindOf(t reflect.Type) quickKind {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return quickString
	case zero.CanInt():
		return quickSigned
	case zero.CanUint():
		return quickUnsigned
	}
	return notQuick
}

// Quick spells a string or an integer without allocating, and returns false for
// any other K. The result may alias buf: clone it before keeping it.
func (c *Codec[K]) Quick(buf *[24]byte, k K) (string, bool) {
	// A type switch would miss named types, and reflection would move k to the
	// heap. The casts are sound because For has checked K's kind.
	p := unsafe.Pointer(&k)
	var text []byte
	switch c.quick {
	case quickString:
		return *(*string)(p), true
	case quickSigned:
		unused := 64 - 8*unsafe.Sizeof(k) // shifting through these extends the sign
		text = strconv.AppendInt(buf[:0], int64(load(p, unsafe.Sizeof(k))<<unused)>>unused, 10)
	case quickUnsigned:
		text = strconv.AppendUint(buf[:0], load(p, unsafe.Sizeof(k)), 10)
	default:
		return "", false
	}
	return unsafe.String(&buf[0], len(text)), true
}

// scratch is room on the heap, where reflection would move a key and its text.
type scratch[K any] struct {
	key  K
	text [256]byte
}

// Lend passes use the spelling of any k, which it must not keep. It allocates only
// what a marshaler does, or for a very long key.
func (c *Codec[K]) Lend(k K, use func(spelling string)) error {
	s := c.scratch.Get().(*scratch[K])
	s.key = k
	text, err := c.appendParts(s.text[:0], &s.key)
	if err == nil {
		use(unsafe.String(unsafe.SliceData(text), len(text)))
	}
	s.key = *new(K)
	c.scratch.Put(s)
	return err
}

func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}
