// Package guest stands in for the machines of the local Azure. They run no
// script: they know the parameters of Holdfast's two, and keep files in memory,
// so that the demo needs no shell. Unlike the script, they merge nothing: a
// file is replaced, and compared, whole.
package guest

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"

	"holdfast/internal/emulator/arm"
)

// Machines are all guests, by name. The zero value is ready.
type Machines struct {
	mu       sync.Mutex
	files    map[string]map[string]string
	restarts map[string][]string
}

// Guests returns the machines as the local Azure takes them.
func (m *Machines) Guests() arm.Guests { return arm.Guests{Run: m.Run, Reimaged: m.Wipe} }

// Run answers as the script would. It does nothing for anybody else's.
func (m *Machines) Run(script arm.Script) arm.ScriptResult {
	p := script.Parameters
	if p["holdfast_run"] == "" {
		return arm.ScriptResult{}
	}
	answer := func(verdict string) arm.ScriptResult {
		start := "holdfast " + p["holdfast_run"] + " "
		return arm.ScriptResult{Output: start + "whole\n" + start + verdict + "\n"}
	}
	path := string(decode(p["holdfast_path"]))
	have, exists := m.File(script.Machine, path)
	same := exists && fmt.Sprintf("%x", sha256.Sum256([]byte(have))) == p["holdfast_digest"]
	certificatePath := string(decode(p["holdfast_certificate_path"]))
	if certificatePath != "" {
		certificate, _ := m.File(script.Machine, certificatePath)
		same = same && fmt.Sprintf("%x", sha256.Sum256([]byte(certificate))) == p["holdfast_certificate_digest"]
	}
	packed, delivers := p["holdfast_content"]
	switch {
	case !delivers && !exists:
		return answer("missing")
	case !delivers && !same:
		return answer("edited")
	case !delivers:
		return answer("intact")
	case same:
		return answer("unchanged")
	}
	var content []byte
	reader, err := gzip.NewReader(bytes.NewReader(decode(packed)))
	if err == nil {
		content, err = io.ReadAll(reader)
	}
	if err != nil {
		result := answer("failed it could not be written whole")
		result.ExitCode = 1
		return result
	}
	m.Write(script.Machine, path, string(content))
	if certificatePath != "" {
		m.Write(script.Machine, certificatePath, string(decode(p["holdfast_certificate"])))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.restarts[script.Machine] = append(m.restarts[script.Machine],
		strings.Fields(string(decode(p["holdfast_restart"])))...)
	return answer("changed")
}

func decode(text string) []byte {
	data, _ := base64.StdEncoding.DecodeString(text) // what is not base64 then matches nothing
	return data
}

// File reads a machine's file.
func (m *Machines) File(machine, path string) (content string, exists bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	content, exists = m.files[machine][path]
	return content, exists
}

// Write replaces a machine's file, as somebody with a shell would.
func (m *Machines) Write(machine, path, content string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files == nil {
		m.files = map[string]map[string]string{}
		m.restarts = map[string][]string{}
	}
	if m.files[machine] == nil {
		m.files[machine] = map[string]string{}
	}
	m.files[machine][path] = content
}

// Wipe removes all of a machine's files.
func (m *Machines) Wipe(machine string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, machine)
}

// Restarts lists the readers that have been restarted on a machine, in order.
func (m *Machines) Restarts(machine string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]string{}, m.restarts[machine]...)
}
