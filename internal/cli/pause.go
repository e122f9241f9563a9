package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/config"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/state"
)

func (c *cli) pause() *cobra.Command {
	var all bool
	var reason string
	var length time.Duration
	cmd := &cobra.Command{
		Use: "pause TARGET…|--all", Short: "Stop Holdfast from writing to some targets, or to all",
		Long: "Stop Holdfast from writing to the targets. A write that has been sent runs to its end; no other follows.\n" +
			"The pause stops the handlers (a deployment's function instances), and any apply, that use the same HOLDFAST_STATE.\n\n" + targetHelp,
		Example: "  holdfast pause --all --reason 'incident 4711' --for 2h",
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("for") && length <= 0 {
				return errors.New("--for needs a length of time above zero, such as 2h")
			}
			a, err := open()
			if err != nil {
				return err
			}
			defer a.Close()
			p := &pauser{cli: c, app: a, template: state.Pause{Reason: azure.OneLine(reason), Since: a.Now().UTC()}}
			if length > 0 {
				p.template.Until = p.template.Since.Add(length)
			}
			err = p.pauseNamed(cmd.Context(), args)
			return errors.Join(err, a.PausesEnded(cmd.Context(), p.ended))
		},
	}
	targetsOrAll(cmd, &all)
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever finds the pause")
	cmd.Flags().DurationVar(&length, "for", 0, "end the pause by itself after this long, such as 2h (default: never)")
	return cmd
}

// pauser is one run of pause.
type pauser struct {
	*cli
	app *app.App
	// template is each new pause, but for its target.
	template state.Pause
	// ended are the pauses that it has replaced, or found expired.
	ended []state.Pause
}

// pauseNamed pauses what is on record before it asks Azure about the rest. No names stand for the whole fleet.
func (p *pauser) pauseNamed(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return p.pause(ctx, []app.Found{{}})
	}
	finder := p.app.PauseFinder()
	var recorded []app.Found
	var others []string
	for _, name := range names {
		target, known := finder.OnRecord(ctx, name)
		if known {
			recorded = append(recorded, app.Found{Target: target})
		} else {
			others = append(others, name)
		}
	}
	err := p.pause(ctx, recorded)
	found, mistakes := finder.FindAll(ctx, others)
	return errors.Join(err, p.pause(ctx, found), mistakes)
}

// pause records the pauses, and says "Paused" of those that are known to bind.
func (p *pauser) pause(ctx context.Context, targets []app.Found) error {
	if len(targets) == 0 {
		return nil
	}
	pauses := make([]state.Pause, len(targets))
	for i, found := range targets {
		pauses[i] = p.template
		pauses[i].Target = found.Target
	}
	shared, ended, err := replacePauses(ctx, p.app, app.Targets(targets), pauses)
	if err != nil {
		return err
	}
	p.ended = append(p.ended, ended...)
	if err := p.checkBinding(ctx, shared); err != nil {
		return err
	}
	var problems []error
	for i, found := range targets {
		if errors.Is(found.Unchecked, app.ErrNoDeclarations) {
			problems = append(problems, fmt.Errorf("the pause is recorded, but nothing on record is declared by %s; "+
				"check its spelling, or set HOLDFAST_DECLARATIONS", found.Target))
			continue
		}
		p.out.Line("%s", report.Pause(pauses[i]))
		if found.Unchecked != nil {
			p.notes.Notice("the pause is recorded, but " + azure.OneLine(found.Unchecked.Error()))
		}
	}
	return errors.Join(problems...)
}

// checkBinding returns an error unless whoever writes is known to read this state.
func (p *pauser) checkBinding(ctx context.Context, shared *state.Fleet) error {
	if shared.Deployment != nil || shared.Handlers != nil {
		return nil
	}
	if p.app.Settings.State == "" {
		return fmt.Errorf("HOLDFAST_STATE is not set, so the pause is recorded in %s, where it stops only your own apply and no handler; "+
			"set HOLDFAST_STATE to the deployment's state, or to that folder if there is no deployment, and pause again",
			p.app.State)
	}
	if !config.IsURL(p.app.State) {
		p.noteAlone(p.app.State) // no deployment keeps its state in a folder, so whoever names one means to pause apply
		return nil
	}
	keys, err := p.app.Records.TargetKeys(ctx, "")
	if err != nil {
		return fmt.Errorf("the pause is recorded in %s, but who uses that state is not known: %w", p.app.State, err)
	}
	if len(keys) == 0 {
		return fmt.Errorf("the pause is recorded in %s, but no handler and no apply has used that state yet, so it may stop nothing; "+
			"check HOLDFAST_STATE", p.app.State)
	}
	p.noteAlone(p.app.State)
	return nil
}

// replacePauses ends the targets' pauses and those that have expired, and adds others.
func replacePauses(ctx context.Context, a *app.App, targets []fleet.Target, added []state.Pause) (
	shared *state.Fleet, ended []state.Pause, err error,
) {
	shared, err = state.Update(ctx, a.Records, a.Records.Fleet, func(f *state.Fleet) bool {
		var kept []state.Pause
		ended = nil
		for _, pause := range f.Pauses {
			if pause.Active(a.Now()) && !slices.ContainsFunc(targets, pause.Target.Is) {
				kept = append(kept, pause)
			} else {
				ended = append(ended, pause)
			}
		}
		f.Pauses = slices.Concat(kept, added)
		return len(ended)+len(added) > 0
	})
	return shared, ended, err
}
