// Package e2e tests the shipped binary from outside: real processes on the
// real clock, against the local Azure.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"holdfast/internal/cli"
	"holdfast/internal/cli/pack"
)

var (
	// appRoot is the Functions zip, built from this checkout and unpacked.
	appRoot string
	// binary is the holdfast in it.
	binary string
	// auditingBinary is a script that runs it in audit mode, whatever its environment says.
	auditingBinary string
)

// The local Azure has tests of its own under the detector, so only the binary needs it here.
var detectRaces = flag.Bool("detect-races", false, "build the binary with the race detector; needs a C compiler")

func TestMain(m *testing.M) {
	// Linking the program in keeps go test from reusing a result after it has changed.
	runtime.KeepAlive(cli.Run)

	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: these tests run on the real clock; 'make test' runs them")
		return
	}
	dir, err := os.MkdirTemp("", "holdfast-e2e-")
	code := 1
	if err == nil {
		err = build(dir)
	}
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func build(dir string) error {
	exe := ""
	if runtime.GOOS == "windows" {
		exe = ".exe"
	}
	built, zip := filepath.Join(dir, "built"+exe), filepath.Join(dir, "app.zip")
	compile := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w",
		fmt.Sprint("-race=", *detectRaces), "-o", built, "holdfast/cmd/holdfast")
	if *detectRaces {
		compile.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	if err := runQuietly(compile); err != nil {
		return err
	}
	appRoot, auditingBinary = filepath.Join(dir, "app"), filepath.Join(dir, "auditing")
	binary = filepath.Join(appRoot, pack.Executable+exe)
	if err := writeZip(zip, built); err != nil {
		return err
	}
	return errors.Join(
		pack.Unpack(zip, appRoot),
		os.Rename(filepath.Join(appRoot, pack.Executable), binary),
		os.WriteFile(auditingBinary, []byte("#!/bin/sh\nHOLDFAST_MODE=audit exec '"+binary+"' \"$@\"\n"), 0o700),
	)
}

// writeZip has the binary package itself. The command refuses one that Azure could
// not run (for another platform, or with cgo), which gets the same zip without it.
func writeZip(zip, built string) error {
	if pack.Check(built) != nil {
		return pack.WriteFile(zip, built)
	}
	return runQuietly(exec.CommandContext(context.Background(), built, "package", "-o", zip))
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", cmd.Args[0], cmd.Args[1], err, output)
	}
	return nil
}
