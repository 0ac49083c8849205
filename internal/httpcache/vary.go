package httpcache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// varyNames lists, in one order, the request fields that a response depends on.
func varyNames(h http.Header) []string {
	var names []string
	for name := range members(h["Vary"]) {
		names = append(names, http.CanonicalHeaderKey(name))
	}
	// Origins forget to say so, and a caller who left gzip to net/http must not
	// get the bytes of one who asked for it.
	if h["Content-Encoding"] != nil {
		names = append(names, "Accept-Encoding")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Suits reports whether r may answer a request with the given header (RFC 9111,
// 4.1).
func (r *Response) Suits(request http.Header) bool {
	if r.vary == nil {
		return true
	}
	variant := r.variant(request)
	return string(variant[:]) == r.Variant
}

// VariantOf is a hash of the request's values for the fields that r varies on,
// which may be credentials. It is empty if r does not vary.
func (r *Response) VariantOf(request http.Header) string {
	if r.vary == nil {
		return ""
	}
	variant := r.variant(request)
	return string(variant[:])
}

func (r *Response) variant(request http.Header) Digest {
	text := make([]byte, 0, 256)
	for _, name := range r.vary {
		lines := Values(request, name)
		switch name {
		case "Accept-Encoding", "Accept-Language", "Accept-Charset":
			// Neither case nor spacing means anything in these.
			if lines != nil {
				lines = []string{strings.ToLower(strings.ReplaceAll(strings.Join(lines, ","), " ", ""))}
			}
		default:
			if len(lines) > 1 {
				lines = []string{strings.Join(lines, ", ")}
			}
		}
		text = AppendField(text, name, lines...)
	}
	return Hash(text)
}

// Digest is half of a SHA-256, in hexadecimal.
type Digest [32]byte

// Hash makes a digest, to stand in a key for what is long or secret.
func Hash(text []byte) (d Digest) {
	sum := sha256.Sum256(text)
	hex.Encode(d[:], sum[:len(d)/2])
	return d
}

// AppendField appends a name and its values so that no other fields give the
// same bytes.
func AppendField(b []byte, name string, values ...string) []byte {
	b = binary.AppendUvarint(appendText(b, name), uint64(len(values)))
	for _, value := range values {
		b = appendText(b, value)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
