package httpcache

import (
	"encoding/binary"
	"errors"
	"net/http"
	"time"
)

// Shape names the encoding, and changes with it.
const Shape = "http/1"

const (
	version          = 1
	flagUncompressed = 1
)

var errCorrupt = errors.New("the stored response is corrupt, or of another version")

// Encode gives the stored form: as varints the version, flags, status and age;
// the variant; the number of fields, and each as in [AppendField]; the body.
func (r *Response) Encode() []byte {
	var flags uint64
	if r.Uncompressed {
		flags = flagUncompressed
	}
	b := make([]byte, 0, r.Size())
	for _, n := range []uint64{version, flags, uint64(r.Status), uint64(r.Age)} {
		b = binary.AppendUvarint(b, n)
	}
	b = binary.AppendUvarint(appendText(b, r.Variant), uint64(len(r.Header)))
	for name, lines := range r.Header {
		b = AppendField(b, name, lines...)
	}
	return append(binary.AppendUvarint(b, uint64(len(r.Body))), r.Body...)
}

// Decode reverses [Response.Encode]. The result keeps data.
func Decode(data []byte) (*Response, error) {
	d := decoder{rest: data}
	if d.number(version) != version {
		return nil, errCorrupt
	}
	r := &Response{Header: http.Header{}}
	r.Uncompressed = d.number(flagUncompressed) == flagUncompressed
	r.Status = int(d.number(999))
	r.Age = time.Duration(d.number(uint64(maxSeconds * time.Second)))
	r.Variant = string(d.bytes())
	for n := d.count(); n > 0 && !d.failed; n-- {
		name := string(d.bytes())
		var lines []string
		for left := d.count(); left > 0 && !d.failed; left-- {
			lines = append(lines, string(d.bytes()))
		}
		r.Header[name] = lines
	}
	r.Body = d.bytes()
	if d.failed || len(d.rest) > 0 || r.Status < http.StatusOK {
		return nil, errCorrupt
	}
	r.derive()
	return r, nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number(limit uint64) uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 || n > limit {
		d.failed = true
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

// count reads a number of things, each of which takes at least a byte.
func (d *decoder) count() int { return int(d.number(uint64(len(d.rest)))) }

func (d *decoder) bytes() []byte {
	n := d.count()
	if n > len(d.rest) {
		d.failed = true
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}
