package demo

import (
	"context"
	"errors"
	"fmt"

	"holdfast/internal/emulator/arm"
)

const machinesDeclaration = `apiVersion: holdfast/v1
kind: ExtensionSet
name: machines-login
match: {types: [vm, arc], os: linux}
extensions:
  - {name: AADSSHLoginForLinux, publisher: Microsoft.Azure.ActiveDirectory, version: "1.0"}
`

func (s *story) machines(ctx context.Context) error {
	s.say(
		"The same extension is declared for single machines: two virtual machines, one of them stopped, and a server that Azure Arc connects.")
	jump := arm.VM{Name: "jump", SystemIdentity: true}
	stopped := arm.VM{Name: "lab", SystemIdentity: true, Stopped: true}
	rack := arm.ArcMachine{Name: "rack"}
	_, errJump := s.ARM.AddVM(jump)
	_, errStopped := s.ARM.AddVM(stopped)
	_, errRack := s.ARM.AddArcMachine(rack)
	if err := errors.Join(errJump, errStopped, errRack, s.declare("machines", machinesDeclaration)); err != nil {
		return err
	}
	if err := s.sweep(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.expectOnMachine(jump.ID()), s.expectOnMachine(rack.ID()), s.expectWrites(2)); err != nil {
		return err
	}

	s.say("Holdfast never starts a machine. Once somebody does, it catches up.")
	if err := s.rival().Start(stopped.ID(), ""); err != nil {
		return err
	}
	if _, err := s.await(ctx); err != nil {
		return err
	}
	return errors.Join(s.expectOnMachine(stopped.ID()), s.expectWrites(3))
}

func (s *story) expectOnMachine(id string) error {
	machine, _ := s.ARM.MachineSnapshot(id) // one that has gone has no extension
	if installed, _ := machine.Extension(login.Name); installed.State != arm.Succeeded {
		return fmt.Errorf("%s does not run on %s", login.Name, shortName(id))
	}
	s.fact("azure", machine.ID+": "+login.Name+" runs")
	return nil
}
