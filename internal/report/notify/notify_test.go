package notify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/secret"
	"holdfast/internal/test/testenv/assert"
)

const (
	web = "/subscriptions/11111111-2222-3333-4444-555555555555/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/web"
	// awkward has all that some chat would make a mention, a link or a function of.
	awkward = "<!channel> <@U1> @here <at>Ada</at> [x](https://example.com) www.example.com &lt;!here&gt; {{{DATE(2027-01-01T00:00:00Z)}} \u202e\x1b"
)

func itemWith(text string) Item {
	return Item{
		Subject: web,
		Status:  "held",
		Code:    drift.AccessDenied,
		Detail:  text,
		Since:   time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC),
		Command: "holdfast status " + web,
		Owners:  []string{text},
	}
}

// samples has a message for each event, and then the largest that there can be.
func samples() (all []Message) {
	for event := range titles {
		all = append(all, Message{Notices: Fold(nil, event, itemWith(awkward))})
	}
	long := itemWith(strings.Repeat(`"`, 5000))
	long.Subject = strings.NewReplacer("/rg/", "/"+strings.Repeat("é", 90)+"/", "/web", "/"+strings.Repeat("n", 64)).Replace(web)
	long.Command = "holdfast status " + long.Subject
	var waiting []Notice
	for range 1000 {
		waiting = Fold(waiting, TargetTroubled, long)
	}
	var largest Message
	for range MostInMessage {
		largest.Notices = append(largest.Notices, waiting[0])
	}
	return append(all, largest)
}

// textsOf returns all that a chat would show.
func textsOf(t *testing.T, body []byte) (texts []string) {
	for _, found := range regexp.MustCompile(`"text":("(?:[^"\\]|\\.)*")`).FindAllSubmatch(body, -1) {
		var text string
		assert.NoError(t, json.Unmarshal(found[1], &text))
		texts = append(texts, text)
	}
	return texts
}

var chats = map[string]func(Message) []byte{"teams": Teams, "slack": Slack}

func TestAMessageSaysWhatWhereSinceWhenAndWhatToRun(t *testing.T) {
	var waiting []Notice
	for range 1000 {
		waiting = Fold(waiting, TargetTroubled, itemWith("no permission"))
	}
	for name, render := range chats {
		assert.Contains(t, name, strings.Join(textsOf(t, render(Message{Notices: waiting})), "\n"),
			"1000 targets have been in trouble", "held: no permission", "rg/web in subscription 11111111-", "Since 2027-03-01 12:00 UTC",
			"holdfast status "+web, "And 997 more. In all: 1000 AccessDenied.")
	}
}

func TestUsersTextMakesNoMentionOrLink(t *testing.T) {
	active := regexp.MustCompile(`[<>@\x1b\x{202e}]|://|www\.|\]\(|\{\{|&\w+;`)
	for name, render := range chats {
		for _, m := range samples() {
			body := render(m)
			for _, text := range textsOf(t, body) {
				if found := active.FindString(text); found != "" {
					t.Errorf("%s is sent %q in %q", name, found, text)
				}
			}
			if markup := regexp.MustCompile(`"(mrkdwn|TextBlock|FactSet)"`).Find(body); markup != nil {
				t.Errorf("%s is sent %s, which is read as markup", name, markup)
			}
		}
	}
}

func TestTheLargestMessageKeepsToEachChatsLimits(t *testing.T) {
	all := samples()
	largest := all[len(all)-1]
	if size := len(Teams(largest)); size > 28_000 {
		t.Errorf("the card has %d bytes", size)
	}
	texts := textsOf(t, Slack(largest))
	for _, text := range texts {
		if len(text) > 3000 || len(texts) > 50 {
			t.Errorf("one of Slack's %d blocks has %d bytes", len(texts), len(text))
		}
	}
}

func TestFoldingKeepsTheOrderOfOneSubjectsNewsUntilTooMuchWaits(t *testing.T) {
	var waiting []Notice
	fold := func(event Event, subject string) { waiting = Fold(waiting, event, Item{Subject: subject}) }
	fold(TargetTroubled, "a")
	fold(TargetRecovered, "a")
	fold(TargetTroubled, "b")
	fold(TargetTroubled, "a")
	var have []string
	for _, notice := range waiting {
		have = append(have, fmt.Sprint(notice.Event, " ", notice.Count))
	}
	assert.Equal(t, "the notices", have, []string{"target.troubled 2", "target.recovered 1", "target.troubled 1"})
	for range 100 {
		fold(TargetRecovered, "a")
		fold(TargetTroubled, "a")
	}
	assert.Equal(t, "the notices that wait", len(waiting), mostWaiting)
}

func TestARelapseIsTheLastWordHoweverMuchWaits(t *testing.T) {
	var waiting []Notice
	for range mostWaiting {
		for _, event := range []Event{TargetTroubled, TargetRecovered} {
			for i := range mostItems + 1 {
				waiting = Fold(waiting, event, Item{Subject: fmt.Sprint(i)})
			}
		}
		waiting = Fold(waiting, TargetTroubled, Item{Subject: fmt.Sprint(mostItems)})
		assert.Equal(t, "the last word", waiting[len(waiting)-1].Event, TargetTroubled)
	}
}

// The example that the Standard Webhooks libraries are tested with.
func TestASignatureIsAsStandardWebhooksHasIt(t *testing.T) {
	sign := func(key string) (map[string]string, error) {
		return Sign(secret.New(key), "msg_p5jXN8AQM9LWM0D4loKWxJek", time.Unix(1614265330, 0), []byte(`{"test": 2432232314}`))
	}
	headers := assert.Must(sign("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))
	assert.Equal(t, "the signature", headers["webhook-signature"], "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
	_, err := sign("")
	assert.ErrorSays(t, err, "shorter than 24 bytes")
	_, err = sign("whsec_?")
	assert.ErrorSays(t, err, "not base64")
}
