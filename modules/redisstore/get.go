package redisstore

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

// unchecked is a subject that Get had no hint of, and must ask about again.
type unchecked struct {
	found   *modules.Found
	subject modules.Subject
	token   []byte
}

func (s *store) Get(ctx context.Context, refs []modules.Ref, found []modules.Found) {
	x := s.newExchange()
	defer x.recycle()
	var last modules.Subject // a batch's keys mostly depend on the same
	var marker string
	for _, ref := range refs {
		x.add(call{kind: callEntry, key: s.keys.hash(ref.Key), variant: ref.Variant})
		for _, subject := range ref.Known {
			if subject != last || marker == "" {
				last, marker = subject, s.keys.marker(subject)
			}
			x.add(call{kind: callMarker, key: marker})
		}
	}
	x.do(ctx, s.timeout)

	var later []unchecked
	at := 0
	for i, ref := range refs {
		f := &found[i]
		tokens := readEntry(x.reply(at), ref.Known, f)
		for j, subject := range f.Record.Subjects {
			if k := slices.Index(ref.Known, subject); k >= 0 {
				judge(f, tokens[j], x.reply(at+1+k))
			} else if f.Hit && !f.Invalidated {
				later = append(later, unchecked{f, subject, tokens[j]})
			}
		}
		at += 1 + len(ref.Known)
	}
	if len(later) > 0 {
		s.check(ctx, later, time.Until(x.deadline))
	}
}

func (s *store) check(ctx context.Context, subjects []unchecked, patience time.Duration) {
	x := s.newExchange()
	defer x.recycle()
	for _, u := range subjects {
		x.add(call{kind: callMarker, key: s.keys.marker(u.subject)})
	}
	x.do(ctx, patience)
	for i, u := range subjects {
		judge(u.found, u.token, x.reply(i))
	}
}

// readEntry fills in f, and returns the tokens of its subjects.
func readEntry(r reply, known []modules.Subject, f *modules.Found) [][]byte {
	*f = modules.Found{}
	switch {
	case isWrongType(r.err):
		f.Corrupt = true
	case r.err != nil:
		f.Err = r.err
	case len(r.data) > 0:
		e, ok := decodeEntry(r.data, known)
		if !ok {
			f.Corrupt = true
		} else if age, alive := e.age(r.now); alive {
			f.Hit, f.Record, f.Stamp, f.Age = true, e.Record, e.stamp, age
			return e.tokens
		}
	}
	return nil
}

// judge holds an entry against the marker of one of its subjects.
func judge(f *modules.Found, token []byte, marker reply) {
	switch {
	case !f.Hit:
	case marker.err != nil && !isWrongType(marker.err):
		*f = modules.Found{Err: marker.err}
	case !bytes.HasPrefix(marker.data, token):
		f.Invalidated = true
	}
}
