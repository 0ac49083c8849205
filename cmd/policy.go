package cmd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/seawall/seawall/internal/admin"
	"github.com/seawall/seawall/internal/engine"
	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/stats"
)

// checkedPolicy is a policy that a client would accept. Nothing in it is running.
type checkedPolicy struct {
	*policy.Policy
	snapshot stats.Snapshot
	warnings policy.Problems
}

func policyArgument(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return defaultPolicy
}

// checkPolicy returns the mistakes in a policy as [policy.Problems].
func checkPolicy(path string) (*checkedPolicy, error) {
	sources, err := policy.Read(path)
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name the policy's file or folder", missing.Path)
	}
	if err != nil {
		return nil, err
	}
	file, err := policy.Parse(sources...)
	if err != nil {
		return nil, err
	}
	var p checkedPolicy
	if p.snapshot, p.warnings, err = engine.Check(file); err != nil {
		return nil, err
	}
	if p.Policy, err = file.Resolve(nil); err != nil {
		return nil, err
	}
	return &p, admin.Check(p.Policy)
}
