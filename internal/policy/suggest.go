package policy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the known word that is most like
// word, or "" if none is close.
func DidYouMean(word string, known []string) string {
	if word == "" || len(word) > maxNameBytes {
		return ""
	}
	word = strings.ToLower(word)
	farthest := min(3, (len(word)+2)/3)
	best, least := "", farthest+1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.Distance(word, lower, nil)
		if len(word) >= 3 && len(lower) >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			distance = min(distance, farthest)
		}
		if distance < least && distance < len(word) {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + strconv.Quote(best) + "?"
}

// suggest stops once nobody will read the answer, since each search takes time
// in proportion to the policy.
func suggest[T any](problems Problems, word string, known map[string]T) string {
	if len(problems) > maxProblems {
		return ""
	}
	return DidYouMean(word, slices.Sorted(maps.Keys(known)))
}

// choices suggests a word of a short list, or else gives the list.
func choices(word string, known []string) string {
	if hint := DidYouMean(word, known); hint != "" || len(known) == 0 {
		return hint
	}
	return "; expected " + alternatives(known)
}

func alternatives(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	last := len(quoted) - 1
	if last < 1 {
		return strings.Join(quoted, "")
	}
	return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
}

// quote shows a name that a user wrote, cut short if need be.
func quote(name string) string {
	if len(name) > maxNameBytes {
		name = name[:maxNameBytes] + "..."
	}
	return strconv.Quote(name)
}
