//go:build interop && unix

package page

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

// chromium is a headless Chromium, driven by the DevTools protocol over a pipe.
type chromium struct {
	process  *exec.Cmd
	folder   string
	commands *os.File
	pipe     *os.File
	replies  *bufio.Reader
	lastID   int
}

// running serves all tests, one at a time, since starting it costs more than most of them do.
var running *chromium

func TestMain(m *testing.M) {
	m.Run()
	if running != nil {
		_ = syscall.Kill(-running.process.Process.Pid, syscall.SIGKILL)
		_ = running.process.Wait()
		_ = os.RemoveAll(running.folder)
	}
}

func sharedChromium(t *testing.T) *chromium {
	t.Helper()
	if running != nil {
		return running
	}
	program := testenv.Program(t, "chromium")
	folder, err := os.MkdirTemp("", "holdfast-chromium")
	assert.NoError(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--remote-debugging-pipe", "--user-data-dir=" + folder,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirIn, commands, err := os.Pipe()
	assert.NoError(t, err)
	pipe, theirOut, err := os.Pipe()
	assert.NoError(t, err)
	process := exec.CommandContext(context.Background(), program, append(args, "about:blank")...)
	process.ExtraFiles = []*os.File{theirIn, theirOut}
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	assert.NoError(t, process.Start())
	_ = theirIn.Close()
	_ = theirOut.Close()
	running = &chromium{process: process, folder: folder, commands: commands, pipe: pipe, replies: bufio.NewReader(pipe)}
	return running
}
