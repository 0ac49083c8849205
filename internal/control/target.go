package control

import (
	"fmt"
	"slices"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// UnknownError says that a request names something that does not exist.
type UnknownError string

func (e UnknownError) Error() string { return string(e) }

// CheckName fails with an [UnknownError] unless the policy has the target's
// endpoint, origin or store.
func (c *Controller) CheckName(t api.Target) error {
	var names []string
	switch p := c.engine.Policy(); policy.TargetKind(t.Kind) {
	case policy.TargetEndpoint:
		for _, s := range p.Endpoints {
			names = append(names, s.Scope.Endpoint)
		}
	case policy.TargetOrigin:
		for _, s := range p.Origins {
			names = append(names, s.Scope.Origin)
		}
	case policy.TargetStore:
		if c.engine.Store() == nil {
			return UnknownError("the policy has no store for the cache")
		}
		return nil
	}
	if !slices.Contains(names, t.Name) {
		return UnknownError(fmt.Sprintf("the policy has no %s %.140q%s", t.Kind, t.Name, policy.DidYouMean(t.Name, names)))
	}
	return nil
}

// checkTarget keeps a misspelt name from passing for a success.
func (c *Controller) checkTarget(t api.Target) error {
	if _, known := modules.Lookup(t.Module); t.Module != "" && !known {
		return UnknownError(fmt.Sprintf("unknown block %.140q%s", t.Module, policy.DidYouMean(t.Module, modules.Blocks())))
	}
	if t.Kind == "" || t.Name == "*" {
		return nil
	}
	return c.CheckName(t)
}
