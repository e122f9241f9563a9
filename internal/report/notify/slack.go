package notify

import (
	"strings"

	"holdfast/internal/jsonvalue"
)

type slackMessage struct {
	// Text is for a phone's lock screen. Slack reads it as markup, so it has only the titles.
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text plainText `json:"text"`
}

type plainText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

// Slack returns the body for an incoming webhook.
func Slack(m Message) []byte {
	var titles []string
	var blocks []slackBlock
	add := func(blockType string, lines ...string) {
		text := plainText{Type: "plain_text", Text: strings.Join(lines, "\n")}
		blocks = append(blocks, slackBlock{Type: blockType, Text: text})
	}
	for _, notice := range m.Notices {
		titles = append(titles, notice.title())
		add("header", notice.title())
		for _, p := range notice.paragraphs() {
			add("section", p.where, p.what, p.since, "Run: "+p.command)
		}
		if rest := notice.rest(); rest != "" {
			add("section", rest)
		}
	}
	return jsonvalue.Encode(slackMessage{Text: strings.Join(titles, ". "), Blocks: blocks})
}
