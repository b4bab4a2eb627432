package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// shortenHelp moves kubectl's connection flags, which would outnumber each command's own, to a
// command of their own, as kubectl does.
func shortenHelp(root *cobra.Command) {
	const pointer = "Commands that use your cluster take kubectl's flags, such as -n and --context: see \"{{.Root.DisplayName}} options\"."
	root.SetUsageTemplate(strings.NewReplacer(
		"Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}", pointer,
		"{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}",
		"{{.LocalNonPersistentFlags.FlagUsages | trimTrailingWhitespaces}}{{if not .HasParent}}\n\n"+pointer+"{{end}}",
	).Replace(root.UsageTemplate()))
	root.AddCommand(&cobra.Command{
		Use:   "options",
		Short: "List the flags that choose the cluster, the user and the namespace",
		Args:  noArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprint(cmd.OutOrStdout(), root.PersistentFlags().FlagUsages())
		},
	})
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument, and got %q", cmd.Name(), args[0])
	}
	return nil
}

// oneTarget allows KIND/NAME and KIND NAME.
func oneTarget(_ *cobra.Command, args []string) error {
	if len(args) < 1 || len(args) > 2 {
		return errors.New("name one source or workload: configmap/NAME, secret/NAME, deployment/NAME or the like")
	}
	return nil
}
