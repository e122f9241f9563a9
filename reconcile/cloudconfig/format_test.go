package cloudconfig

import (
	"testing"

	"holdfast/internal/formats"
)

func TestStoredStatesOpenWhole(t *testing.T) { formats.WantStatesWhole[kindState](t, "CloudConfig") }
