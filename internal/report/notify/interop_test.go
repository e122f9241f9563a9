//go:build interop

package notify

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

func TestInteropMicrosoftsParserTakesEveryCard(t *testing.T) {
	node, modules := testenv.Program(t, "node"), os.Getenv("CARDS_NODE_PATH")
	if modules == "" && os.Getenv("CI") == "" {
		t.Skip("CARDS_NODE_PATH is not set; 'make test-interop' installs what the tests need")
	}
	var cards []json.RawMessage
	for _, m := range samples() {
		var sent struct {
			Attachments []struct{ Content json.RawMessage }
		}
		assert.NoError(t, json.Unmarshal(Teams(m), &sent))
		cards = append(cards, sent.Attachments[0].Content)
	}
	sound := len(cards)
	cards = append(cards,
		bytes.Replace(cards[0], []byte("RichTextBlock"), []byte("RichText"), 1),
		bytes.Replace(cards[0], []byte("Monospace"), []byte("Mono"), 1),
	)

	cmd := exec.CommandContext(t.Context(), node, "testdata/parse.cjs")
	cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
	cmd.Stdin = bytes.NewReader(jsonvalue.Encode(cards))
	cmd.Stderr = t.Output()
	var results []struct {
		Faults   []string
		Elements int
	}
	assert.NoError(t, json.Unmarshal(assert.Must(cmd.Output()), &results))
	assert.MustEqual(t, len(results), len(cards))
	for i, result := range results {
		whole := len(result.Faults) == 0 && result.Elements == bytes.Count(cards[i], []byte("RichTextBlock"))
		if whole != (i < sound) {
			t.Errorf("the parser finds %d elements and the faults %q in %.500s", result.Elements, result.Faults, cards[i])
		}
	}
}
