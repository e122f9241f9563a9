package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/azure"
	"holdfast/internal/cli/deadletter"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
)

// mostLetters is how many dead letters one run looks at.
const mostLetters = 10_000

func (c *cli) deadletters() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deadletters", Short: "List, show, replay or discard the messages that handlers gave up on",
		Example: "  holdfast deadletters list\n  holdfast deadletters replay --all",
		Args:    cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.listLetters(), c.showLetter(), c.replayLetters(), c.discardLetters())
	return cmd
}

// onQueue makes a command's body out of a function that needs the queue.
func onQueue(
	run func(ctx context.Context, queue *azure.Queue, sequences []int64) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var sequences []int64
		for _, arg := range args {
			sequence, err := strconv.ParseInt(arg, 10, 64)
			if err != nil || sequence < 0 {
				return fmt.Errorf("%.40q is no sequence number; holdfast deadletters list shows them", arg)
			}
			sequences = append(sequences, sequence)
		}
		a, err := open()
		if err != nil {
			return err
		}
		defer a.Close()
		return run(cmd.Context(), a.Queue, slices.Compact(slices.Sorted(slices.Values(sequences))))
	}
}

func sequencesOrAll(cmd *cobra.Command) {
	all := cmd.Flags().Bool("all", false, "every dead letter that is there now")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either sequence numbers or --all")
		}
		return nil
	}
}

func (c *cli) peekLetters(ctx context.Context, queue *azure.Queue) ([]azure.Letter, error) {
	letters, err := queue.DeadLetters(ctx, 0, mostLetters+1)
	if len(letters) > mostLetters {
		letters = letters[:mostLetters]
		c.notes.Notice(fmt.Sprintf("only the first %d dead letters are looked at; deal with those, and run this again",
			mostLetters))
	}
	return letters, err
}

// lettersReport is the JSON output of deadletters list.
type lettersReport struct {
	Version     int                  `json:"version"`
	DeadLetters []deadletter.Summary `json:"deadLetters"`
}

func (c *cli) listLetters() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Say what each dead letter is about, or why it cannot be read",
		Example: "  holdfast deadletters list",
		Args:    cobra.NoArgs,
		RunE: onQueue(func(ctx context.Context, queue *azure.Queue, _ []int64) error {
			letters, err := c.peekLetters(ctx, queue)
			if err != nil {
				return err
			}
			found := lettersReport{1, make([]deadletter.Summary, len(letters))}
			for i, letter := range letters {
				found.DeadLetters[i] = deadletter.Summarize(letter)
			}
			if output == asJSON {
				return report.JSON(c.stdout, found)
			}
			for _, s := range found.DeadLetters {
				c.out.Line("%-6d %s  %s  %s", s.Sequence, s.Enqueued.Format(time.RFC3339), s.Reason, s.About)
			}
			c.out.Line("%s.", phrase.Count(len(letters), "dead letter"))
			return nil
		}),
	}
	outputFlag(cmd, &output)
	return cmd
}

func (c *cli) showLetter() *cobra.Command {
	return &cobra.Command{
		Use: "show SEQUENCE", Short: "Print one dead letter, without its caller's name or address",
		Example: "  holdfast deadletters show 42", Args: cobra.ExactArgs(1),
		RunE: onQueue(func(ctx context.Context, queue *azure.Queue, sequences []int64) error {
			letters, err := queue.DeadLetters(ctx, sequences[0], 1)
			if err != nil {
				return err
			} else if len(letters) == 0 || letters[0].Sequence != sequences[0] {
				return noLetter(sequences[0])
			}
			s := deadletter.Summarize(letters[0])
			c.out.Line("Message id  %s\nQueued      %s", s.MessageID, s.Enqueued.Format(time.RFC3339))
			c.out.Line("Reason      %s\nAbout       %s\n", phrase.Detailed(s.Reason, s.Description), s.About)
			for line := range strings.SplitSeq(deadletter.Show(letters[0].Body), "\n") {
				c.out.Line("%s", report.Plain(line))
			}
			return nil
		}),
	}
}

func noLetter(sequence int64) error {
	return fmt.Errorf("there is no dead letter %d; holdfast deadletters list shows them", sequence)
}

// chooseLetters checks that the named letters exist; none named stands for all.
func (c *cli) chooseLetters(
	ctx context.Context,
	queue *azure.Queue,
	named []int64,
) (letters []azure.Letter, chosen []int64, err error) {
	if letters, err = c.peekLetters(ctx, queue); err != nil {
		return nil, nil, err
	}
	for _, letter := range letters {
		if _, isNamed := slices.BinarySearch(named, letter.Sequence); isNamed || len(named) == 0 {
			chosen = append(chosen, letter.Sequence)
		}
	}
	for _, sequence := range named {
		if !slices.Contains(chosen, sequence) {
			return nil, nil, noLetter(sequence)
		}
	}
	return letters, chosen, nil
}

func (c *cli) replayLetters() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay SEQUENCE…|--all", Short: "Send dead letters to the handlers again",
		Long:    "Send each dead letter to the handlers again, and only then remove it. After an interruption, run it again.",
		Example: "  holdfast deadletters replay 42 43",
		RunE: onQueue(func(ctx context.Context, queue *azure.Queue, named []int64) error {
			letters, chosen, err := c.chooseLetters(ctx, queue, named)
			if err != nil {
				return err
			}
			removed, err := queue.TakeDeadLetters(ctx, letters, chosen, func(letter azure.Letter) error {
				if !deadletter.Summarize(letter).Readable {
					c.notes.Notice(fmt.Sprintf(
						"dead letter %d cannot be read, so expect it back; holdfast deadletters discard is for such",
						letter.Sequence))
				}
				return queue.Send(ctx, deadletter.Replay(letter))
			})
			c.out.Line("Replayed %d of %s.", len(removed), phrase.Count(len(chosen), "dead letter"))
			return err
		}),
	}
	sequencesOrAll(cmd)
	return cmd
}

func (c *cli) discardLetters() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "discard SEQUENCE…|--all",
		Short:   "Delete dead letters for good",
		Example: "  holdfast deadletters discard 42",
		RunE: onQueue(func(ctx context.Context, queue *azure.Queue, named []int64) error {
			letters, chosen, err := c.chooseLetters(ctx, queue, named)
			if err == nil && len(chosen) > 0 && !yes {
				err = c.confirm(ctx, "Delete "+phrase.Count(len(chosen), "dead letter")+" for good?")
			}
			if err != nil {
				return err
			}
			removed, err := queue.TakeDeadLetters(ctx, letters, chosen, func(azure.Letter) error { return nil })
			c.out.Line("Discarded %d of %s.", len(removed), phrase.Count(len(chosen), "dead letter"))
			return err
		}),
	}
	sequencesOrAll(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}
