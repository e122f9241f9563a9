package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/secret"
)

// shortestKey is the least that Standard Webhooks allows, in bytes.
const shortestKey = 24

// Sign returns the headers of a plain webhook's request, as the Standard Webhooks specification has them.
// The key is whsec_ and base64, or else any text.
func Sign(key secret.Value, id string, at time.Time, body []byte) (map[string]string, error) {
	raw := []byte(key.Reveal())
	if encoded, is := strings.CutPrefix(key.Reveal(), "whsec_"); is {
		var err error
		raw, err = base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, errors.New("the signing key starts with whsec_, and the rest is not base64")
		}
	}
	if len(raw) < shortestKey {
		return nil, errors.New("the signing key is shorter than 24 bytes; openssl rand -hex 32 makes one")
	}
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, raw)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return map[string]string{
		"webhook-id":        id,
		"webhook-timestamp": timestamp,
		"webhook-signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)),
	}, nil
}
