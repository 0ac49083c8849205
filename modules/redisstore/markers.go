package redisstore

import (
	"context"
	"slices"
	"time"

	"github.com/seawall/seawall/modules"
)

// markerGrace is how long a marker outlives its last use. So it is also how far
// back the store can tell that a subject was not invalidated.
const markerGrace = 5 * time.Minute

// marker is the state of a subject.
type marker struct {
	// token changes with each invalidation, and when the marker is made anew. An
	// entry is valid while its tokens stand, whatever the clocks say.
	token string
	// invalidated is zero if the subject never was, as far as the marker knows.
	invalidated modules.Stamp
	// spared is the entry whose writing was that invalidation.
	spared modules.Stamp
}

func (m marker) stoodSince(stamp modules.Stamp) bool {
	return m.invalidated < stamp || m.spared == stamp
}

// addMarkers adds the calls that read the markers of subjects, make those that
// are missing, and keep all for at least ttl.
func (s *store) addMarkers(x *exchange, subjects []modules.Subject, ttl time.Duration) {
	for group := range slices.Chunk(subjects, s.keys.subjectsPerScript()) {
		keys := make([]string, len(group))
		for i, subject := range group {
			keys[i] = s.keys.marker(subject)
		}
		x.add(markersScript.call(keys, newToken(), millis(ttl)))
	}
}

// appendMarkers collects the answers to addMarkers from an exchange without errors.
func appendMarkers(markers []marker, x *exchange) []marker {
	for i := range x.calls {
		if x.calls[i].script == markersScript {
			for m := range slices.Chunk(x.reply(i).list, 3) {
				markers = append(markers, marker{m[0], parseStamp(m[1]), parseStamp(m[2])})
			}
		}
	}
	return markers
}

// keepMarkers is addMarkers for any number of subjects, with the answers.
func (s *store) keepMarkers(ctx context.Context, subjects []modules.Subject, ttl time.Duration) ([]marker, error) {
	markers := make([]marker, 0, len(subjects))
	for trip := range slices.Chunk(subjects, subjectsPerTrip) {
		x := s.newExchange()
		s.addMarkers(x, trip, ttl)
		x.do(ctx, s.timeout)
		if err := x.firstError(); err != nil {
			return nil, err
		}
		markers = appendMarkers(markers, x)
		x.recycle()
	}
	return markers, nil
}
