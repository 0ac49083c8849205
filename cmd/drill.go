package cmd

import (
	"errors"

	"github.com/spf13/cobra"
)

func newDrill() *cobra.Command {
	return &cobra.Command{
		Use:               "drill [policy.hcl]",
		Short:             "Run a policy through cache and origin outages",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completePolicy,
		RunE:              func(*cobra.Command, []string) error { return errors.New("the drill is not built yet") },
	}
}
