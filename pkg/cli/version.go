package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is stamped by hack/release.sh. Other builds report what Go recorded.
var release string

func (s *session) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Args:  noArgs,
		Run: func(*cobra.Command, []string) {
			var recorded string
			if info, ok := debug.ReadBuildInfo(); ok {
				recorded = info.Main.Version
			}
			fmt.Fprintf(s.Out, "podrig %s %s %s/%s\n", cmp.Or(release, recorded, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
