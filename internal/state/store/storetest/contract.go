// Package storetest holds every store.Store to one contract.
package storetest

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/state/store"
)

// Run checks each promise of store.Store, on a new, empty store from open.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, promise := range []struct {
		name  string
		check func(*testing.T, store.Store)
	}{
		{"a new store is empty", startsEmpty},
		{"documents come back byte for byte", roundTrips},
		{"a write at any other version conflicts and changes nothing", conflicts},
		{"versions never repeat, even for equal content", versionsDiffer},
		{"a list is sorted and stays under its prefix", lists},
		{"a list of versions has those that a read gives", listsVersions},
		{"a delete removes one document, and may be repeated", deletes},
		{"a delete does not disturb a write beside it", deletesBesideWrites},
		{"invalid keys are refused", refusesKeys},
		{"the largest document is kept and one byte more is refused", limitsSize},
		{"a cancelled call does nothing", honoursContext},
		{"racing writers lose no update", losesNoUpdate},
		{"a reader sees only whole documents", readsWhole},
	} {
		t.Run(promise.name, func(t *testing.T) { promise.check(t, open(t)) })
	}
}

func startsEmpty(t *testing.T, s store.Store) {
	_, _, err := s.Get(t.Context(), "a/b")
	wantError(t, "Get", err, store.ErrNotFound)
	if keys, err := s.List(t.Context(), "a/"); err != nil || len(keys) != 0 {
		t.Errorf("List = %v, %v", keys, err)
	}
}

func roundTrips(t *testing.T, s store.Store) {
	longest := strings.Repeat(strings.Repeat("k", 128)+"/", 6)[:store.MaxKey]
	for key, data := range map[string]string{
		"empty":            "",
		"a/b-c/d_0.9.json": "{}\r\n",
		"binary":           "\x00\xff\xfe\n",
		longest:            "deep",
	} {
		Want(t, s, key, data, Put(t, s, key, data, ""))
	}
	_, _, err := s.Get(t.Context(), "a")
	wantError(t, "Get of a folder", err, store.ErrNotFound)
}

func conflicts(t *testing.T, s store.Store) {
	stale := Put(t, s, "a", "first", "")
	current := Put(t, s, "a", "second", stale)
	for _, expect := range []store.Version{"", stale, "*"} {
		_, err := s.Put(t.Context(), "a", []byte("third"), expect)
		wantError(t, "Put at "+string(expect), err, store.ErrConflict)
	}
	Want(t, s, "a", "second", current)

	_, err := s.Put(t.Context(), "missing", nil, current)
	wantError(t, "update of a missing document", err, store.ErrConflict)
	_, _, err = s.Get(t.Context(), "missing")
	wantError(t, "Get after that", err, store.ErrNotFound)
}

func versionsDiffer(t *testing.T, s store.Store) {
	var version store.Version
	seen := map[store.Version]bool{}
	for range 30 {
		version = Put(t, s, "a", "same", version)
		if seen[version] {
			t.Fatalf("version %s came twice", version)
		}
		seen[version] = true
	}
}

func listsVersions(t *testing.T, s store.Store) {
	Put(t, s, "b/other", "x", "")
	want := []store.Entry{
		{Key: "a/again", Version: Put(t, s, "a/again", "same", Put(t, s, "a/again", "same", ""))},
		{Key: "a/deep/once", Version: Put(t, s, "a/deep/once", "x", "")},
	}
	Want(t, s, want[0].Key, "same", want[0].Version)
	if got, err := s.Versions(t.Context(), "a/"); err != nil || !slices.Equal(got, want) {
		t.Errorf("Versions = %v, %v; want %v", got, err, want)
	}
}

func lists(t *testing.T, s store.Store) {
	for _, key := range []string{"a/z", "a/b/c", "a/b-c", "a/b.c", "a/b0", "ab/c", "top"} {
		Put(t, s, key, "x", "")
	}
	for prefix, want := range map[string][]string{
		"a/":    {"a/b-c", "a/b.c", "a/b/c", "a/b0", "a/z"},
		"a/b/":  {"a/b/c"},
		"top/":  nil,
		"none/": nil,
	} {
		if got, err := s.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
			t.Errorf("List(%s) = %v, %v; want %v", prefix, got, err, want)
		}
	}
}

func deletes(t *testing.T, s store.Store) {
	if err := s.Delete(t.Context(), "a/b/c"); err != nil {
		t.Errorf("Delete in an empty store: %v", err)
	}
	gone := Put(t, s, "a/b/c", "x", "")
	kept := Put(t, s, "a/d", "y", "")
	for _, key := range []string{"a/b/c", "a/b/c", "a"} {
		if err := s.Delete(t.Context(), key); err != nil {
			t.Errorf("Delete(%s): %v", key, err)
		}
	}
	if keys, err := s.List(t.Context(), "a/"); err != nil || !slices.Equal(keys, []string{"a/d"}) {
		t.Errorf("List = %v, %v", keys, err)
	}
	Want(t, s, "a/d", "y", kept)
	_, err := s.Put(t.Context(), "a/b/c", nil, gone)
	wantError(t, "update of a deleted document", err, store.ErrConflict)
	if Put(t, s, "a/b/c", "x", "") == gone {
		t.Error("a deleted document's version came again")
	}
}

func deletesBesideWrites(t *testing.T, s store.Store) {
	var group errgroup.Group
	for _, key := range []string{"a/b/one", "a/b/two", "a/c/three"} {
		group.Go(func() (err error) {
			for i := 0; i < 15 && err == nil; i++ {
				if _, err = s.Put(t.Context(), key, nil, ""); err == nil {
					err = s.Delete(t.Context(), key)
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func refusesKeys(t *testing.T, s store.Store) {
	for _, key := range []string{
		"", "/a", "a/", "a//b", "..", "a/../b", ".a", "a.", "A", "a b", `a\b`, "a?b", "a%2f", "é", "a\x00",
		strings.Repeat("k", 129), strings.Repeat("k/", store.MaxKey/2) + "k",
	} {
		_, _, err := s.Get(t.Context(), key)
		wantError(t, "Get "+key, err, store.ErrInvalidKey)
		_, err = s.Put(t.Context(), key, nil, "")
		wantError(t, "Put "+key, err, store.ErrInvalidKey)
		_, err = s.List(t.Context(), key+"/")
		wantError(t, "List "+key, err, store.ErrInvalidKey)
		wantError(t, "Delete "+key, s.Delete(t.Context(), key), store.ErrInvalidKey)
	}
	_, err := s.List(t.Context(), "a")
	wantError(t, "List without a slash", err, store.ErrInvalidKey)
}

func limitsSize(t *testing.T, s store.Store) {
	largest := strings.Repeat("x", store.MaxDocument)
	version := Put(t, s, "a", largest, "")
	_, err := s.Put(t.Context(), "a", []byte(largest+"x"), version)
	wantError(t, "Put", err, store.ErrTooLarge)
	Want(t, s, "a", largest, version)
}

func honoursContext(t *testing.T, s store.Store) {
	version := Put(t, s, "a/b", "first", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := s.Get(ctx, "a/b")
	wantError(t, "Get", err, context.Canceled)
	_, err = s.Put(ctx, "a/b", []byte("second"), version)
	wantError(t, "Put", err, context.Canceled)
	_, err = s.List(ctx, "a/")
	wantError(t, "List", err, context.Canceled)
	wantError(t, "Delete", s.Delete(ctx, "a/b"), context.Canceled)
	Want(t, s, "a/b", "first", version)
}

func losesNoUpdate(t *testing.T, s store.Store) {
	const writers, each = 6, 5
	var group errgroup.Group
	for range writers {
		group.Go(func() error { return Tally(t.Context(), s, "tally", each) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if data, _, err := s.Get(t.Context(), "tally"); err != nil || len(data) != writers*each {
		t.Errorf("got %d marks, %v; want %d", len(data), err, writers*each)
	}
}

func readsWhole(t *testing.T, s store.Store) {
	const size, last = 64 << 10, 20
	version := Put(t, s, "a", string(make([]byte, size)), "")
	writer, writing := errgroup.WithContext(t.Context())
	writer.Go(func() (err error) {
		for fill := byte(1); fill <= last && err == nil; fill++ {
			version, err = s.Put(writing, "a", bytes.Repeat([]byte{fill}, size), version)
		}
		return err
	})
	for writing.Err() == nil {
		data, _, err := s.Get(t.Context(), "a")
		if err != nil || len(data) != size || bytes.Count(data, data[:1]) != size {
			t.Errorf("read a broken document of %d bytes: %v", len(data), err)
			break
		}
		if data[0] == last {
			break
		}
	}
	if err := writer.Wait(); err != nil {
		t.Fatal(err)
	}
}
