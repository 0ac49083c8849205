package cmd

import (
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/seawall/seawall/cmd/internal/remote"
	"github.com/seawall/seawall/cmd/internal/text"
	"github.com/seawall/seawall/internal/admin/api"
)

// change sends a request that changes something, and says how far it got. The
// command fails unless every instance that was meant has the change.
func (f *fleet) change(c *cobra.Command, r remote.Request) error {
	replies, err := ask(c.Context(), f, r, func(change *api.Change) bool { return change.Message != "" && change.Scope != "" })
	if err != nil {
		return err
	}
	var (
		page     text.Page
		warnings []string
		pending  string
		reached  int
	)
	for _, r := range replies {
		switch {
		case r.Reply == nil:
			page.Line("%s: failed: %s", r.Address, r.Error)
			continue
		case f.each:
			page.Line("%s: %s", r.Address, r.Reply.Message)
		default:
			page.Line("%s", r.Reply.Message)
		}
		reached++
		if r.Reply.Pending != "" {
			pending = r.Reply.Pending
		}
		for _, w := range r.Reply.Warnings {
			if !slices.Contains(warnings, w) {
				warnings = append(warnings, w)
			}
		}
	}
	for _, w := range warnings {
		page.Prose("warning: ", w)
	}

	switch {
	case f.each:
		page.Line("Done at %d of %d addresses.", reached, len(replies))
		if pending != "" {
			page.Line("The store does not have it yet, so an instance that starts now will miss it.")
		}
	case pending != "":
		page.Prose("", "Only this instance has the change: "+pending)
		page.Line("The others get it when the store is back. To reach them now, add --each --addr NAME:PORT.")
	case r.Method == http.MethodDelete && len(replies[0].Reply.Overrides) == 0:
		page.Line("Nothing was set at exactly this path; seawall status lists what is.")
	case replies[0].Reply.Scope == api.ScopeInstance:
		page.Line("This reaches only this instance.")
	}
	return concludeReplies(c, f, replies, &page, reached == len(replies) && (f.each || pending == ""))
}
