package notify

import "holdfast/internal/jsonvalue"

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Schema  string     `json:"$schema"`
	Type    string     `json:"type"`
	Version string     `json:"version"`
	Body    []richText `json:"body"`
}

// richText is the one element of a card whose text is not read as Markdown.
type richText struct {
	Type      string    `json:"type"`
	Separator bool      `json:"separator,omitempty"`
	Spacing   string    `json:"spacing,omitempty"`
	Inlines   []textRun `json:"inlines"`
}

type textRun struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Size     string `json:"size,omitempty"`
	Weight   string `json:"weight,omitempty"`
	Color    string `json:"color,omitempty"`
	FontType string `json:"fontType,omitempty"`
	IsSubtle bool   `json:"isSubtle,omitempty"`
}

// Teams returns the body for a Workflows webhook: one Adaptive Card.
func Teams(m Message) []byte {
	content := card{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.4"}
	for i, notice := range m.Notices {
		title := textRun{Text: notice.title(), Size: "Medium", Weight: "Bolder"}
		if notice.isBad() {
			title.Color = "Attention"
		}
		heading := line("Medium", title)
		heading.Separator = i > 0
		content.Body = append(content.Body, heading)
		for _, p := range notice.paragraphs() {
			content.Body = append(content.Body,
				line("Medium", textRun{Text: p.where, Weight: "Bolder"}),
				line("None", textRun{Text: p.what}),
				line("None", textRun{Text: p.since, IsSubtle: true}),
				line("Small", textRun{Text: p.command, FontType: "Monospace"}),
			)
		}
		if rest := notice.rest(); rest != "" {
			content.Body = append(content.Body, line("Medium", textRun{Text: rest}))
		}
	}
	attachment := teamsAttachment{ContentType: "application/vnd.microsoft.card.adaptive", Content: content}
	return jsonvalue.Encode(teamsMessage{Type: "message", Attachments: []teamsAttachment{attachment}})
}

func line(spacing string, run textRun) richText {
	run.Type = "TextRun"
	return richText{Type: "RichTextBlock", Spacing: spacing, Inlines: []textRun{run}}
}
