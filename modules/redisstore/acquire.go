package redisstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

const (
	// pollEvery finds a holder that died, or a wake-up that was lost.
	pollEvery       = 100 * time.Millisecond
	defaultLeaseTTL = 3 * time.Second
)

var modeNames = [...]string{modules.ClaimAlone: "alone", modules.ClaimShared: "shared", modules.ClaimWriter: "writer"}

func (s *store) Acquire(ctx context.Context, ref modules.Ref, claim modules.Claim) (modules.Lease, error) {
	ref.Known = slices.Clone(ref.Known)
	patience := s.timeout
	if claim.Budget > 0 {
		patience = claim.Budget
	}
	seen := appendHead(nil, claim.Seen)
	var void modules.Stamp

	for ; ; patience = s.timeout {
		woken := s.wakeups.next(ref.Key)
		l := &lease{
			store: s, ref: ref, hash: s.keys.hash(ref.Key), mode: claim.Mode,
			token: newToken(), ttl: cmp.Or(claim.TTL, defaultLeaseTTL),
		}
		answer, err := l.request(ctx, patience, seen, void)
		if err != nil {
			return nil, err
		}
		switch answer[0] {
		case "granted":
			l.start(parseStamp(answer[1]), parseStamp(answer[2]), answer[3])
			return l, nil

		case "changed":
			// Only what Get would call a hit is worth reading again.
			var f modules.Found
			stored := []byte(answer[2])
			if readEntry(reply{data: stored, now: parseStamp(answer[1])}, nil, &f); f.Hit {
				return nil, modules.ErrChanged
			}
			seen = stored[:min(len(stored), headSize)]

		default:
			// A holder whose subject was invalidated can write nothing, so why wait?
			holder := parseStamp(answer[1])
			if slices.ContainsFunc(l.known, func(m marker) bool { return m.invalidated >= holder }) && holder > void {
				void = holder
				continue
			}
			if claim.Waiting != nil {
				claim.Waiting()
				claim.Waiting = nil
			}
			if !pause(ctx, pollEvery, woken) {
				return nil, ctx.Err()
			}
		}
	}
}

// request asks once for the lease, and reads the markers of the known subjects.
func (l *lease) request(ctx context.Context, patience time.Duration, seen []byte, void modules.Stamp) ([]string, error) {
	s := l.store
	x := s.newExchange()
	s.addMarkers(x, l.ref.Known, markerGrace)
	x.add(acquireScript.call(s.keys.withClock(l.hash),
		l.ref.Variant, modeNames[l.mode], l.token, millis(l.ttl), seen, int64(void)))
	l.asked = time.Now()
	x.do(ctx, patience)

	if err := x.firstError(); err != nil {
		if x.calls[len(x.calls)-1].node != nil && l.mode != modules.ClaimShared {
			s.errand(func() { l.disown(x) })
		}
		return nil, err
	}
	defer x.recycle()
	l.known = appendMarkers(nil, x)
	return x.reply(len(x.calls) - 1).list, nil
}

// disown releases a lease that may have been granted to a caller who has left.
// It waits for the request's fate, as a release that overtook it would do nothing.
func (l *lease) disown(request *exchange) {
	if request.abandoned != nil && !pause(l.store.ctx, l.store.linkTimeout, request.done) {
		return
	}
	l.abandon()
}
