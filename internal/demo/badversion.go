package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/emulator/arm"
)

// edrDeclaration wants its version.
const edrDeclaration = `apiVersion: holdfast/v1
kind: ExtensionSet
name: edr
match: {names: ["edge-*"]}
extensions:
  - {name: edr, publisher: Contoso, version: "%s"}
rollout: {onFailure: rollback}
`

const (
	goodVersion, badVersion = "3.2", "4.0"
	smallEdge, largeEdge    = "edge-small", "edge-large"
)

func edr(version string) arm.Extension {
	return arm.Extension{Name: "edr", Publisher: "Contoso", Type: "edr", Version: version}
}

func (s *story) badVersion(ctx context.Context) error {
	s.say("Two more scale sets get a security agent, with onFailure: rollback. The smaller one goes first.")
	for _, set := range []arm.ScaleSet{{Name: largeEdge, Capacity: 40}, {Name: smallEdge, Capacity: 1}} {
		set.Policy = arm.Automatic
		set.Extensions = []arm.Extension{login}
		if _, err := s.ARM.AddScaleSet(set); err != nil {
			return err
		}
	}
	if err := errors.Join(s.declareEDR(ctx, goodVersion), s.expectWrites(2)); err != nil {
		return err
	}

	s.say("Then the team declares version " + badVersion + ", which fails on every machine that runs it.")
	isBad := func(run arm.Run) bool { return same(run.Extension, edr(badVersion)) }
	s.ARM.AddRule(arm.Rule{When: isBad, Outcome: arm.Outcome{Fail: true, Message: "the driver does not load"}})
	if err := s.declareEDR(ctx, badVersion); err != nil {
		return err
	}
	status, err := s.run(ctx, "rollout", "status", "edr")
	s.quote(status)
	if err == nil && !strings.Contains(status, "rolled-back") {
		return errors.New("the rollout was not rolled back")
	}
	const writes = 4 // the bad version and its undoing, both on the smaller one
	if err := errors.Join(err, s.expect(smallEdge, edr(goodVersion), writes),
		s.expect(largeEdge, edr(goodVersion), writes)); err != nil {
		return err
	}

	s.say("That holds until the declaration changes. The team declares " + goodVersion +
		" again, which needs no write.")
	return errors.Join(s.declareEDR(ctx, goodVersion), s.expectWrites(writes))
}

func (s *story) declareEDR(ctx context.Context, version string) error {
	if err := s.declare("edr", fmt.Sprintf(edrDeclaration, version)); err != nil {
		return err
	}
	return s.sweep(ctx)
}
