package storetest_test

import (
	"testing"

	"holdfast/internal/state/store"
	"holdfast/internal/state/store/storetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return &storetest.Memory{} })
}
