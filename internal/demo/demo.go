// Package demo runs the holdfast binary on a local Azure: once, as a story
// that checks itself, or for as long as a developer wants it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/funchost"
)

const (
	// operationTime is how long the demo's Azure takes over what takes the real one minutes.
	operationTime = 250 * time.Millisecond
	// chapterLimit ends a chapter that would otherwise never come to rest.
	chapterLimit = time.Minute
)

// Run tells the story on out, with the holdfast binary at executable. It fails
// unless every chapter, and the fleet at the end, turns out as declared.
func Run(ctx context.Context, out io.Writer, executable string) (err error) {
	s := &story{page: page{out: out}, began: time.Now()}
	options := emulator.Options{ARM: arm.Options{OperationDuration: operationTime, OnEvent: s.journal.event}}
	if s.sandbox, err = openSandbox(executable, options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	err = s.tell(ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the demo was interrupted: %w", ctx.Err())
	}
	return err
}

func (s *story) tell(ctx context.Context) error {
	if err := s.deploy(ctx); err != nil {
		return err
	}
	s.paragraph("", "Holdfast, running on a local Azure: no account is used, and nothing leaves this machine. "+
		"Each labelled line is read from that Azure, where an operation takes a moment instead of minutes.")
	for i, chapter := range chapters {
		s.heading(fmt.Sprintf("%d. %s", i+1, chapter.title))
		s.ARM.ResetCalls()
		limited, cancel := context.WithTimeout(ctx, chapterLimit)
		err := chapter.play(s, limited)
		cancel()
		err = errors.Join(err, s.writeErr)
		if err != nil {
			return fmt.Errorf("chapter %d did not go as it should: %w", i+1, err)
		}
	}
	s.print("\n")
	s.paragraph("",
		fmt.Sprintf(
			"The fleet is as declared, after %.0f seconds. To try declarations of your own: holdfast dev -f PATH",
			time.Since(s.began).Seconds()))
	return s.writeErr
}

func (s *story) deploy(ctx context.Context) (err error) {
	for _, set := range startingFleet() {
		if _, err := s.ARM.AddScaleSet(set); err != nil {
			return err
		}
	}
	s.ARM.After(arm.Match{Kind: arm.Write}, s.journal.write)
	s.settings["HOLDFAST_DECLARATIONS"] = filepath.Join(s.dir, "declarations")
	s.settings["HOLDFAST_SUBSCRIPTIONS"] = arm.DefaultSubscription
	s.settings["HOLDFAST_POLL_INTERVAL"] = "200ms"
	if err := s.declare("login", loginDeclaration); err != nil {
		return err
	}
	s.host, err = s.StartHost(ctx, s.executable, funchost.Options{
		Settings:     s.settings,
		ManualTimers: true,
		OnInvocation: s.journal.invocation,
	})
	return err
}
