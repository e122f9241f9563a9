package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/funchost"
	"holdfast/internal/emulator/guest"
)

// sandbox is a local Azure in a temporary folder, with the binary deployed on it.
type sandbox struct {
	*emulator.Azure
	dir, executable string
	// settings are the deployment's own, beyond those of the local Azure.
	settings map[string]string
	host     *funchost.Host
	guests   guest.Machines
	pipes    chan os.Signal
}

func openSandbox(executable string, options emulator.Options) (s *sandbox, err error) {
	s = &sandbox{pipes: make(chan os.Signal, 1)}
	if s.executable, err = filepath.Abs(executable); err != nil {
		return nil, err
	}
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(temp, "holdfast-"); err != nil {
		return nil, fmt.Errorf("make a temporary folder: %w", err)
	}
	options.Dir = s.dir
	if s.Azure, err = emulator.Start(options); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	s.ARM.SetGuests(s.guests.Guests())
	s.settings = map[string]string{"HOLDFAST_STATE": filepath.Join(s.dir, "state")}
	// A closed pipe, as in "holdfast demo | head", would otherwise kill the process before it cleans up.
	signal.Notify(s.pipes, syscall.SIGPIPE)
	return s, nil
}

func (s *sandbox) close() error {
	s.Close()
	signal.Stop(s.pipes)
	return os.RemoveAll(s.dir)
}

// command runs the binary and returns what it printed. Exit code 2, for a
// fleet that is not as declared, is an answer and no failure.
func (s *sandbox) command(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.executable, args...)
	cmd.Dir = s.dir
	cmd.Env = s.Environ(s.settings)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 2 {
		return "", fmt.Errorf("holdfast %s: %w: %s", args[0], err, strings.TrimSpace(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

// writeFile replaces a file in one step, so that no handler reads half of it.
func writeFile(name string, data []byte) error {
	dir := filepath.Dir(name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft := filepath.Join(dir, ".draft")
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, name)
}
