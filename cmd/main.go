// Package cmd is the seawall command. To build it with modules of your own, import them beside it:
//
//	package main
//
//	import (
//		"github.com/seawall/seawall/cmd"
//
//		_ "example.com/yours/module"
//	)
//
//	func main() { cmd.Main() }
package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitOK        = 0
	exitFailed    = 1 // the command ran, and what it examined fell short
	exitCannotRun = 2
)

// defaultPolicy is the file that a command reads when it is given none.
const defaultPolicy = "policy.hcl"

// errFailed is returned by a command that ran and has already printed what fell short.
// Any other error is printed, and means that the command could not run.
var errFailed = errors.New("failed")

// Main runs the command that os.Args names, and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the clean-up
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errFailed):
		return exitFailed
	default:
		root.PrintErrln("seawall:", err)
		return exitCannotRun
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "seawall",
		Short: "Check, drill and operate Seawall policies",
		Long: `Check, drill and operate Seawall policies.

The exit status is 0 when all is well, 1 when a check or a drill fails, and 2 when the
command could not run.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Bool("json", false, "print JSON instead of text")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, c.CommandPath())
	})

	root.AddCommand(newDrill())
	return root
}

// output prints v as JSON under --json, and otherwise has text print it.
func output(c *cobra.Command, v any, text func(io.Writer) error) error {
	asJSON, err := c.Flags().GetBool("json")
	if err != nil {
		return err
	}
	if !asJSON {
		return text(c.OutOrStdout())
	}
	enc := json.NewEncoder(c.OutOrStdout())
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// completePolicy completes a command's one argument with the names of policy files.
func completePolicy(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []cobra.Completion{"hcl"}, cobra.ShellCompDirectiveFilterFileExt
}
