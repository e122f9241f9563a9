package bootstrap_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/internal/test/testenv/assert"
)

const (
	token = "abcdef.0123456789abcdef"
	// awkward holds all that a shell, JSON or the script's own references could misread.
	awkward = "s3cret'\"`$(touch pwned)\\n&%PATH%;\t${secret:0} é’\n\n"
)

// standIn notes its call, keeps what it is given, and fails as often as the file NAME.VERB.fails has lines.
// The file NAME.does holds what else it is to do.
const standIn = `#!/bin/sh
name=${0##*/} box=${0%/bin/*}
echo "$name $*" >>"$box/calls"
case $* in *' -f -') cat >>"$box/applied" ;; esac
if [ -e "$box/$name.does" ]; then . "$box/$name.does"; fi
case $* in *' get node '*) echo ' Ready=True' ;; esac
if [ "$name" = curl ]; then [ -e "$box/answers" ] && exit 0 || exit 28; fi
verb=$1
while [ $# -gt 0 ]; do
	if [ "$1" = --config ]; then cp "$2" "$box/$verb.yaml"; cat "$2"; cat "$2" >&2; cp "$HOSTS" "$box/$verb.hosts"; fi
	shift
done
if [ "$verb" = reset ]; then rm -rf "$box/root/etc/kubernetes/pki"; fi
if [ "$verb" = join ] && [ -e "$box/root/etc/kubernetes/pki/ca.key" ]; then echo "with authorities" >>"$box/calls"; fi
fails=$box/$name.$verb.fails
if [ -s "$fails" ]; then sed 1d "$fails" >"$fails.new"; mv "$fails.new" "$fails"; exit 1; fi
`

// box is a machine: a folder for its files, with stand-ins for its programs.
type box struct {
	*testing.T
	dir, hosts string
	secrets    map[string]string
	// report is that of the last command.
	report bootstrap.Report
}

func newBox(t *testing.T, hosts string) *box {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the stand-ins need Linux")
	}
	b := &box{T: t, dir: t.TempDir(), hosts: hosts, secrets: map[string]string{"token": token + "\n", "odd": awkward}}
	b.write("standin", standIn)
	b.write(hosts, "127.0.0.1 localhost\n")
	assert.NoError(t, os.Mkdir(b.path("bin"), 0o700))
	for _, name := range []string{"kubeadm", "kubectl", "curl", "sleep", "icacls", "blkid", "mkfs.ext4", "mount"} {
		assert.NoError(t, os.Symlink(b.path("standin"), b.path("bin/"+name)))
	}
	return b
}

func (b *box) path(name string) string { return filepath.Join(b.dir, name) }

func (b *box) write(name, text string) {
	assert.NoError(b, os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	assert.NoError(b, os.WriteFile(b.path(name), []byte(text), 0o700))
}

// read gives "" for a file that is not there.
func (b *box) read(name string) string {
	data, _ := os.ReadFile(b.path(name))
	return string(data)
}

func (b *box) failing(call string, times int) { b.write(call+".fails", strings.Repeat("x\n", times)) }

func (b *box) wantCalls(start string, times int) {
	b.Helper()
	if calls := b.read("calls"); strings.Count("\n"+calls, "\n"+start) != times {
		b.Errorf("want %d calls of %q, got:\n%s", times, start, calls)
	}
}

func (b *box) wantIn(name string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if text := b.read(name); !strings.Contains(text, part) {
			b.Errorf("%s lacks %q:\n%s", name, part, text)
		}
	}
}

// line returns the command as the extension gets it.
func (b *box) line(m bootstrap.Machine, founding bool) string {
	command, err := m.Command()
	assert.NoError(b, err)
	if founding {
		command.Sent = bootstrap.Founding(command.Sent)
	}
	var settings struct{ CommandToExecute string }
	assert.NoError(b, json.Unmarshal(command.Sent, &settings))
	return spec.ReplaceSecrets(settings.CommandToExecute, func(name string) string { return b.secrets[name] })
}

// execute wants the command to succeed with nothing but its report or, given words, to fail with them. No secret may be printed, or be an argument.
func (b *box) execute(cmd *exec.Cmd, failure string) {
	b.Helper()
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + b.path("bin") + ":/usr/bin:/bin", "HOLDFAST_ROOT=" + b.path("root"), "HOSTS=" + b.path(b.hosts), "HOME=" + b.dir,
		"ProgramData=/ProgramData", "SystemRoot=/Windows", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off",
		"SSL_CERT_FILE=" + os.DevNull, // or each openssl would read all the system's authorities
	}
	out, err := cmd.CombinedOutput()
	if report, found := bootstrap.ParseReport(string(out)); found {
		b.report = report
		_, out, _ = bytes.Cut(out, []byte("\n"))
	}
	if failed := failure != ""; failed != (err != nil) || !failed && len(out) > 0 || !bytes.Contains(out, []byte(failure)) {
		b.Fatalf("got %v and %q, want the failure %q; the log has:\n%s", err, out, failure, b.read("root/var/log/holdfast-bootstrap.log")+b.read("root/ProgramData/Holdfast/bootstrap.log"))
	}
	for _, secret := range []string{"s3cret", token[7:]} {
		if strings.Contains(string(out)+b.read("calls"), secret) {
			b.Errorf("a secret got out:\n%s\n%s", out, b.read("calls"))
		}
	}
}

func (b *box) wantFile(name string) {
	b.Helper()
	var got struct{ Key, Plain string }
	assert.NoError(b, json.Unmarshal([]byte(b.read(name)), &got))
	if got.Key != "<"+awkward+">" || got.Plain != "it's $HOME’" {
		b.Errorf("the file has %q", got)
	}
}

const fileJSON = `{"key": "<${secret:odd}>", "plain": "it's $HOME’"}` + "\n"

func worker() bootstrap.Machine {
	return bootstrap.Machine{Node: &bootstrap.Node{
		Host: "api.prod.internal", Port: "6443", Address: "10.0.0.9", Token: "token", CACertHash: "sha256:" + strings.Repeat("0", 64),
		CloudProvider: true, MaxPods: 30, Labels: map[string]string{"b": "2", "a": "1"}, Taints: []string{"os=x:NoSchedule", "bare:NoExecute"},
	}}
}

// controlPlane also gives the box a pki secret, without the files that are named.
func (b *box) controlPlane(without ...string) bootstrap.Machine {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	assert.NoError(b, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	assert.NoError(b, err)
	info, err := x509.MarshalPKIXPublicKey(public)
	assert.NoError(b, err)
	content := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})

	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range strings.Fields("ca.crt ca.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key sa.key sa.pub") {
		if len(without) == 0 || name != without[0] {
			assert.NoError(b, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
			_, err = archive.Write(content)
			assert.NoError(b, err)
		}
	}
	assert.NoError(b, archive.Close())
	assert.NoError(b, zipper.Close())
	b.secrets["pki"] = base64.StdEncoding.EncodeToString(packed.Bytes()) + "\r\n"

	m := worker()
	m.Node.CACertHash = fmt.Sprintf("sha256:%x", sha256.Sum256(info))
	m.Node.ControlPlane = &bootstrap.ControlPlane{
		Cluster: "prod", Version: "1.34.1", PodCIDR: "10.244.0.0/16", ServiceCIDR: "10.96.0.0/12", PKI: "pki",
		Manifests: []string{"https://example.com/a.yaml", "https://example.com/b.yaml"},
	}
	return m
}
