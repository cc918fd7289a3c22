package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/render"
)

func newCheckConfigCommand() *cobra.Command {
	var output render.Format
	var at string
	cmd := &cobra.Command{
		Use:   "check-config FILE",
		Short: "Validate a policy file, and print the effective policy",
		Long: `Validate a policy file, and print the effective policy. No cluster is needed.

It prints the policy in canonical form with the defaults filled in, and the next
maintenance windows. If the file is invalid, it lists every fault and exits 1.

FILE holds what goes in config.yaml of the ConfigMap rota-config, or manifests
among which is that ConfigMap. Use - to read standard input.`,
		Example: `  kubectl rota check-config config.yaml
  kubectl rota check-config config.yaml --at 2027-12-24T12:00:00Z -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one policy file, as in: kubectl rota check-config config.yaml")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			effective, err := readPolicy(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			now := time.Now()
			if cmd.Flags().Changed("at") {
				if now, err = parseTime("--at", at, effective.TimeZone); err != nil {
					return err
				}
			}
			return render.Config(cmd.OutOrStdout(), output, effective, now)
		},
	}
	addFormatFlag(cmd, &output, render.JSON, render.YAML)
	cmd.Flags().StringVar(&at, "at", "", "List the windows from this time instead of now: RFC 3339, or a date and time in the policy's zone")
	completeFlag(cmd, "at", cobra.NoFileCompletions)
	return cmd
}
