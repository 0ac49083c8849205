package engine

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/seawall/seawall/modules"
)

// Limits on what callers name.
const (
	maxName      = 2048 // bytes of a key or a tag
	maxPartition = 128
	// maxSubjects is how many tags and nested entries a stored result can have.
	maxSubjects = 4000
)

// Subjects are part of the stored format:
//
//	e:ENDPOINT
//	k:ENDPOINT:PARTITION:KEY
//	t:PARTITION:TAG
//
// An endpoint's name has no colon, and a partition is escaped.

func endpointSubject(endpoint string) modules.Subject { return modules.Subject("e:" + endpoint) }

func keySubject(endpoint, partition, key string) modules.Subject {
	return modules.Subject("k:" + endpoint + ":" + url.QueryEscape(partition) + ":" + key)
}

func tagSubject(partition, tag string) modules.Subject {
	return modules.Subject("t:" + url.QueryEscape(partition) + ":" + tag)
}

// endpointOf returns the endpoint of a key's or an endpoint's subject.
func endpointOf(s modules.Subject) (string, bool) {
	kind, rest, _ := strings.Cut(string(s), ":")
	endpoint, _, _ := strings.Cut(rest, ":")
	return endpoint, kind != "t"
}

// tagOf returns the tag of a tag's subject.
func tagOf(s modules.Subject) (string, bool) {
	rest, ok := strings.CutPrefix(string(s), "t:")
	_, tag, _ := strings.Cut(rest, ":")
	return tag, ok
}

func checkLength(what, name string, limit int) error {
	if len(name) > limit {
		return modules.Permanent(fmt.Errorf("seawall: a %s has %d bytes, and the limit is %d", what, len(name), limit))
	}
	return nil
}

// subjectList is a list of subjects in one string, which costs an entry one word.
type subjectList struct{ packed *string }

// recentLists lets a million entries with the same tags share one list. Package
// unique would never miss, but costs 180 bytes for a list that one entry has.
type recentLists [1 << 14]atomic.Pointer[string]

// longestRecent bounds what recentLists keeps alive.
const longestRecent = 256

func (r *recentLists) pack(seed maphash.Seed, subjects []modules.Subject) subjectList {
	if len(subjects) == 0 {
		return subjectList{}
	}
	packed := make([]byte, 0, longestRecent)
	for _, s := range subjects {
		packed = append(binary.BigEndian.AppendUint16(packed, uint16(len(s))), s...)
	}
	slot := &r[maphash.Bytes(seed, packed)%uint64(len(r))]
	list := slot.Load()
	if list == nil || *list != string(packed) {
		if list = new(string(packed)); len(packed) <= longestRecent {
			slot.Store(list)
		}
	}
	return subjectList{list}
}

func (l subjectList) size() int {
	if l == (subjectList{}) {
		return 0
	}
	return len(*l.packed)
}

func (l subjectList) all() iter.Seq[modules.Subject] {
	return func(yield func(modules.Subject) bool) {
		if l == (subjectList{}) {
			return
		}
		for rest := *l.packed; rest != ""; {
			end := 2 + int(rest[0])<<8 + int(rest[1])
			if !yield(modules.Subject(rest[2:end])) {
				return
			}
			rest = rest[end:]
		}
	}
}
