package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/internal/policy"
)

const (
	kindEndpoint = "endpoint"
	kindOrigin   = "origin"
	kindStore    = "store"
	kindTag      = "tag"
)

var targetKinds = []string{kindEndpoint, kindOrigin, kindStore}

// splitSettings parts the words that name a target from the settings after them.
func splitSettings(args []string) (words, pairs []string) {
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "=") }); i >= 0 {
		return args[:i], args[i:]
	}
	return args, nil
}

func parseTarget(words []string) (api.Target, error) {
	const forms = "endpoint NAME [MODULE], origin NAME MODULE, or store"
	if len(words) == 0 {
		return api.Target{}, errors.New("name what to change: " + forms)
	}
	kind, names := words[0], words[1:]
	switch {
	case !slices.Contains(targetKinds, kind):
		return api.Target{}, fmt.Errorf("%q is not one of %s%s", kind, forms, policy.DidYouMean(kind, targetKinds))
	case slices.ContainsFunc(names, func(name string) bool { return strings.Trim(name, ". ") == "" }):
		return api.Target{}, errors.New("a name is empty")
	case kind == kindStore && len(names) > 0:
		return api.Target{}, errors.New("write store without a name: only the cache's store can be changed")
	case kind == kindStore:
		return api.Target{Kind: kind}, nil
	case len(names) == 0:
		return api.Target{}, fmt.Errorf("name the %s, or '*' for all", kind)
	case len(names) > 2:
		return api.Target{}, fmt.Errorf("too many words after %s NAME MODULE; a setting is written key=value, and * needs quotes", kind)
	case len(names) == 2:
		return api.Target{Kind: kind, Name: names[0], Module: names[1]}, nil
	case kind == kindOrigin:
		return api.Target{}, fmt.Errorf("name one of the origin's modules too, as in: origin %s breaker", names[0])
	}
	return api.Target{Kind: kind, Name: names[0]}, nil
}
