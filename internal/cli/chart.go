package cli

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/esbnode/esbnode/internal/chart"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/pkg/client"
)

const chartTaskWait = 90 * time.Second

// chartCommand is hidden, since only the Helm chart's own pods run it.
func chartCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "chart", Short: "Do the Helm chart's tasks", Hidden: true, Args: noSuchCommand("task")}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(chartTestCommand(), &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Copy an executable",
		Args:  argCount(2, 2),
		RunE:  func(_ *cobra.Command, args []string) error { return chart.CopyExecutable(args[0], args[1]) },
	}, &cobra.Command{
		Use:   "fill-tokens NAMESPACE SECRET",
		Short: "Generate the tokens that a Secret lacks",
		Args:  argCount(2, 2),
		RunE: inCluster(func(cmd *cobra.Command, api dynamic.Interface, args []string) error {
			filled, err := chart.FillTokens(cmd.Context(), api, args[0], args[1])
			for _, role := range filled {
				fmt.Fprintf(cmd.OutOrStdout(), "generated the %s token\n", role)
			}
			return err
		}),
	}, &cobra.Command{
		Use:   "uninstall NAMESPACE TEST-POD [WATCHED-NAMESPACE...]",
		Short: "Remove the test's pod and the assemblies' finalizers",
		Args:  argCount(2, math.MaxInt),
		RunE: inCluster(func(cmd *cobra.Command, api dynamic.Interface, args []string) error {
			return chart.Uninstall(cmd.Context(), api, args[0], args[1], args[2:])
		}),
	})
	return cmd
}

// inCluster returns the RunE of a task that acts as its pod's service account.
func inCluster(run func(*cobra.Command, dynamic.Interface, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		config, err := rest.InClusterConfig()
		if err != nil {
			return err
		}
		config.QPS, config.Burst = 100, 100 // the default of 5 would not get through many assemblies in time
		api, err := dynamic.NewForConfig(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), chartTaskWait)
		defer cancel()
		cmd.SetContext(ctx)
		return run(cmd, api, args)
	}
}

func chartTestCommand() *cobra.Command {
	var (
		url, server, tokenFile, ca, serverName string
		grpcTLS                                bool
	)
	cmd := &cobra.Command{
		Use:   "test",
		Short: "Deploy an assembly, call it, send to it and delete it",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := secure.ReadTokens(tokenFile)
			if err != nil {
				return err
			}
			trust, err := secure.ClientTLS(ca, "", "")
			if err != nil {
				return err
			}
			trust.ServerName = serverName
			options := []client.Option{client.WithToken(tokens[0])}
			if grpcTLS {
				options = append(options, client.WithTLS(trust))
			}
			bus, err := client.Dial(server, options...)
			if err != nil {
				return err
			}
			defer bus.Close()
			ctx, cancel := context.WithTimeout(untilSignal(cmd), chartTaskWait)
			defer cancel()
			web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
			return chart.Probe{Bus: bus, HTTP: web, URL: url, Progress: cmd.OutOrStdout()}.Run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&url, "http-url", "", "the `URL` of the HTTP listener")
	flags.StringVar(&server, "server", "", "the `address` of the gRPC listener")
	flags.StringVar(&tokenFile, "token-file", "", "a `file` with an admin token")
	flags.BoolVar(&grpcTLS, "tls", false, "connect to the gRPC listener with TLS")
	flags.StringVar(&ca, "tls-ca", "", "a PEM `file` of authorities to trust instead of the system's")
	flags.StringVar(&serverName, "tls-server-name", "", "the `name` to expect in the listeners' certificate")
	return cmd
}
