package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/seawall/seawall/cmd/internal/text"
	"github.com/seawall/seawall/internal/policy"
)

type checkReport struct {
	OK       bool            `json:"ok"`
	Errors   policy.Problems `json:"errors"`
	Warnings policy.Problems `json:"warnings"`
}

func newCheck() *cobra.Command {
	var strict bool
	c := &cobra.Command{
		Use:   "check [policy.hcl]",
		Short: "Find the mistakes in a policy, and what is legal but unwise",
		Long: `Find the mistakes in a policy, and what is legal but unwise.

The policy is a file or a folder. Nothing is contacted or started.`,
		Args:              onePolicy,
		ValidArgsFunction: completePolicy,
		RunE: func(c *cobra.Command, args []string) error {
			path := policyArgument(args)
			r := checkReport{Errors: policy.Problems{}, Warnings: policy.Problems{}}
			var page text.Page
			p, err := checkPolicy(path)
			switch {
			case errors.As(err, &r.Errors):
				listProblems(&page, "error", r.Errors)
				page.Line("%s: %s", path, text.Count(len(r.Errors), "error"))
			case err != nil:
				return err
			default:
				r.Warnings = append(r.Warnings, p.warnings...)
				r.OK = !strict || len(r.Warnings) == 0
				listProblems(&page, "warning", r.Warnings)
				page.Line("%s: valid, with %s, %s and %s", path, text.Count(len(p.Origins), "origin"),
					text.Count(len(p.Endpoints), "endpoint"), text.Count(len(r.Warnings), "warning"))
			}
			return conclude(c, r, &page, r.OK)
		},
	}
	c.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return c
}

// listProblems has the form of a compiler's messages, which editors can follow.
func listProblems(page *text.Page, level string, problems policy.Problems) {
	for _, p := range problems {
		page.Line("%s: %s: %s", p.Position, level, p.Message)
	}
}
