package bootstrap

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/base64"
	"net/netip"
	"strings"
)

// The limits leave room for the secrets' values: Linux takes 128 KiB in one argument, and cmd.exe 8,191 characters.
const (
	linuxLimit   = 96 << 10
	windowsLimit = 7000
)

var (
	//go:embed linux.sh
	linuxScript string
	//go:embed windows.ps1
	windowsScript string
	//go:embed first/linux.sh
	firstLinuxScript string
	//go:embed first/windows.ps1
	firstWindowsScript string
)

// edition is the scripts, and the way to write a node's settings for them.
type edition struct {
	linux, windows string
	writeNode      func(n *Node, s *settings, secrets *secretList, windows bool)
}

var (
	firstEdition   = edition{firstLinuxScript, firstWindowsScript, (*Node).writeFirst}
	currentEdition = edition{linuxScript, windowsScript, (*Node).writeCurrent}
)

func withoutControlPlane(script string) string {
	before, rest, _ := strings.Cut(script, "# CONTROL PLANE\n")
	_, after, _ := strings.Cut(rest, "# END\n")
	return before + after
}

// withoutRefresh makes room in a Windows command.
func withoutRefresh(script string) string {
	before, rest, _ := strings.Cut(script, "# REFRESH\n")
	_, after, _ := strings.Cut(rest, "# END\n")
	return before + after
}

// settings are the assignments that a script starts with.
type settings struct {
	strings.Builder
	quote              func(string) string
	sigil, open, comma string
}

func (s *settings) set(name, value string) {
	s.WriteString(s.sigil + name + "=" + s.quote(value) + "\n")
}

func (s *settings) list(name string, values []string) {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = s.quote(value)
	}
	s.WriteString(s.sigil + name + "=" + s.open + strings.Join(quoted, s.comma) + ")\n")
}

func (m Machine) write(e edition, s *settings, secrets *secretList) string {
	paths, texts := m.files(secrets)
	s.list("paths", paths)
	s.list("texts", texts)
	if m.Certificate != "" {
		s.set("certificate_path", m.CertificatePath)
		s.set("certificate_secret", secrets.index(m.Certificate))
	}
	if m.Refresh {
		s.set("refresh", "yes")
		s.list("readers", m.Readers)
	}
	names, indexes := m.variables(secrets)
	s.list("variables", names)
	s.list("variable_secrets", indexes)
	s.set("script", m.Script)
	if m.Node != nil {
		e.writeNode(m.Node, s, secrets, m.Windows)
	}
	return s.String()
}

func (n *Node) writeFirst(s *settings, secrets *secretList, windows bool) {
	n.writeShared(s, secrets, windows, "")
}

// writeShared writes what both editions take. validity is that of certificates, or "" for kubeadm's own.
func (n *Node) writeShared(s *settings, secrets *secretList, windows bool, validity string) {
	s.set("token_secret", secrets.index(n.Token))
	s.set("join_config", secrets.number(n.joinConfiguration(windows)))
	s.set("api_host", n.Host)
	s.set("api_address", n.Address)
	if plane := n.ControlPlane; plane != nil {
		s.set("api_port", n.Port)
		s.set("pki_secret", secrets.index(plane.PKI))
		s.set("ca_hash", n.CACertHash)
		s.set("init_config", secrets.number(n.initConfiguration(validity)))
		s.list("manifests", plane.Manifests)
	}
}

func (n *Node) writeCurrent(s *settings, secrets *secretList, windows bool) {
	node := n.withGroupLabel()
	if plane := n.ControlPlane; plane != nil {
		plane.writeOwn(s)
		// The script adds the names itself, and so knows which it may take out again.
		unnamed := *plane
		unnamed.CertSANs = nil
		node.ControlPlane = &unnamed
	}
	node.writeShared(s, secrets, windows, certificateValidity)
	s.set("labels", node.labels())
	if windows {
		s.set("kubelet_flags", node.kubeletFlags())
	}
}

func (p *ControlPlane) writeOwn(s *settings) {
	var ids, names []string
	for _, manifest := range p.Manifests {
		ids = append(ids, ManifestID(manifest))
	}
	for _, name := range p.CertSANs {
		if _, err := netip.ParseAddr(name); err == nil {
			names = append(names, "IP:"+name)
		} else {
			names = append(names, "DNS:"+name)
		}
	}
	s.list("manifest_ids", ids)
	s.list("names", names)
	attempts := "120" // of five seconds each
	if p.AwaitsOthers {
		attempts = "1"
	}
	s.set("ready_attempts", attempts)
}

// linux replaces its shell at once, which takes the secrets off the command line that any user may read.
func (m Machine) linux(e edition, secrets *secretList) string {
	source := withoutControlPlane(e.linux)
	role := asWorker
	if m.Node != nil && m.Node.ControlPlane != nil {
		source = e.linux
		role = asControlPlane
	}
	script := assemble(source, m.write(e, &settings{open: "(", comma: " ", quote: func(text string) string {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}}, secrets))
	return "export HOLDFAST_SECRETS=" + secrets.argument() + " && script=$(echo " +
		base64.StdEncoding.EncodeToString([]byte(script)) +
		` | base64 -d) && exec bash -c "$script" holdfast-bootstrap` + role
}

// PowerShell takes curly quotes for straight ones.
var powerShellQuotes = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")

func (m Machine) windows(e edition, secrets *secretList) string {
	source := e.windows
	if !m.Refresh {
		source = withoutRefresh(source)
	}
	script := assemble(source,
		m.write(e, &settings{sigil: "$", open: "@(", comma: ",", quote: func(text string) string {
			return "'" + powerShellQuotes.Replace(text) + "'"
		}}, secrets))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(script)) // to memory, which cannot fail
	_ = packer.Close()
	return `powershell -NoProfile -NonInteractive -ExecutionPolicy Bypass -Command ". ([scriptblock]::Create([IO.StreamReader]::new(` +
		`[IO.Compression.GZipStream]::new([IO.MemoryStream]::new([Convert]::FromBase64String('` +
		base64.StdEncoding.EncodeToString(packed.Bytes()) +
		`')), [IO.Compression.CompressionMode]::Decompress)).ReadToEnd())) ` + secrets.argument() + `"`
}
