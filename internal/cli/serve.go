package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"holdfast/handlers"
	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/doctor"
	"holdfast/reconcile/sweep"
)

func (c *cli) serve() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "serve", Short: "Run as the Azure Functions custom handler",
		Long: "Run as the Azure Functions custom handler, on 127.0.0.1:$FUNCTIONS_CUSTOMHANDLER_PORT. The Functions host starts this.\n" +
			"It logs warnings and errors to stderr and the rest to stdout, by which the host tells their levels.",
		Example: "  FUNCTIONS_CUSTOMHANDLER_PORT=8080 holdfast serve", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			defer a.Close()
			return c.runHandler(cmd.Context(), a, cmp.Or(file, a.Settings.Declarations))
		},
	}
	fileFlag(cmd, &file)
	return cmd
}

// runHandler listens before it reads anything. Bad declarations fail each
// invocation and not the process, which the host would stop restarting.
func (c *cli) runHandler(ctx context.Context, a *app.App, declarations string) error {
	log := app.NewHandlerLogger(c.stdout, c.stderr, a.Settings.LogLevel)
	source, err := a.HandlerSource(declarations, log)
	if err != nil {
		return err
	}
	options, err := a.EngineOptions()
	if err != nil {
		return err
	}
	options.Declarations = source.Load
	options.Source = source.Location
	options.Monitor = a.Monitor(options)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp",
		net.JoinHostPort("127.0.0.1", cmp.Or(a.Settings.Port, "8080")))
	if err != nil {
		return fmt.Errorf("FUNCTIONS_CUSTOMHANDLER_PORT: %w", err)
	}
	log.Info("listening", zap.Stringer("address", listener.Addr()), zap.String("version", version),
		zap.String("mode", string(a.Settings.Mode)))
	a.KeepOutcomes()
	handler := onSweeps(sweepChores(a, source, log), handlers.New(a, sweep.New(options), log))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, ErrorLog: zap.NewStdLog(log)}

	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	go func() { _, _ = source.Load(ctx, false) }() // the source logs what is wrong with it
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		// Passes that finish release their leases; the others' run out.
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}

// sweepChores are what a handler does for itself at each sweep.
func sweepChores(a *app.App, source *app.Source, log *zap.Logger) []func(context.Context) {
	// The sweep meets the same faults as the first two, and reports them.
	recordIdentity := func(ctx context.Context) {
		source.Remind() // an alert on bad declarations must fire for as long as they are bad
		err := a.RecordHandlers(ctx)
		if err != nil {
			log.Debug("identity not recorded", zap.Error(err))
		}
	}
	recordSecrets := func(ctx context.Context) {
		declarations, err := source.Load(ctx, false)
		if err == nil {
			err = a.RecordSecretAccess(ctx, doctor.FixedSecrets(declarations))
		}
		if err != nil {
			log.Debug("access to secrets not recorded", zap.Error(err))
		}
	}
	resendOutcomes := func(ctx context.Context) {
		err := a.ResendOutcomes(ctx)
		if err != nil {
			log.Warn("outcomes not announced", zap.String("cause", azure.OneLine(err.Error())), zap.Bool("kept", true))
		}
	}
	return []func(context.Context){recordIdentity, recordSecrets, resendOutcomes}
}

// onSweeps does the chores before each sweep, and gives each its own time.
func onSweeps(chores []func(context.Context), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == "/sweep" {
			for _, chore := range chores {
				ctx, cancel := context.WithTimeout(r.Context(), 15*time.Second)
				chore(ctx)
				cancel()
			}
		}
		next.ServeHTTP(w, r)
	})
}
