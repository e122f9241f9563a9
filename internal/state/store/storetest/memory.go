package storetest

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"holdfast/internal/state/store"
)

// Memory is a store for tests that are about something else. It keeps the contract, and spares them the disk.
type Memory struct {
	// OnPut, if set, sees each document that is written.
	OnPut func(key string, data []byte)

	mu        sync.Mutex
	documents map[string]document
	writes    int
}

type document struct {
	data    []byte
	version store.Version
}

// Get implements store.Store.
func (m *Memory) Get(ctx context.Context, key string) ([]byte, store.Version, error) {
	if err := cmp.Or(store.CheckKey(key), ctx.Err()); err != nil {
		return nil, "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	found, exists := m.documents[key]
	if !exists {
		return nil, "", store.ErrNotFound
	}
	return slices.Clone(found.data), found.version, nil
}

// Put implements store.Store.
func (m *Memory) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if err := cmp.Or(store.CheckPut(key, data), ctx.Err()); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.documents[key].version != expect {
		return "", store.ErrConflict
	}
	if m.documents == nil {
		m.documents = map[string]document{}
	}
	if m.OnPut != nil {
		m.OnPut(key, data)
	}
	m.writes++
	version := store.Version(strconv.Itoa(m.writes))
	m.documents[key] = document{slices.Clone(data), version}
	return version, nil
}

// List implements store.Store.
func (m *Memory) List(ctx context.Context, prefix string) (keys []string, err error) {
	entries, err := m.Versions(ctx, prefix)
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys, err
}

// Versions implements store.Store.
func (m *Memory) Versions(ctx context.Context, prefix string) (entries []store.Entry, err error) {
	if err := cmp.Or(store.CheckPrefix(prefix), ctx.Err()); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, found := range m.documents {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, store.Entry{Key: key, Version: found.version})
		}
	}
	slices.SortFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// Delete implements store.Store.
func (m *Memory) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(store.CheckKey(key), ctx.Err()); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.documents, key)
	return nil
}
