package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	privateDir  = 0o700
	privateFile = 0o600
	lockDir     = ".locks"
	lockPoll    = 2 * time.Millisecond
)

// Folder is a Store on a local disk. Each document is the plain file
// <dir>/<key>; the store's own files start with ".", which no key can.
//
// Files are reached through os.Root, which keeps links from leading out of the
// folder and, on Windows, lets a file be replaced while it is being read.
type Folder struct {
	dir string
}

var _ Store = (*Folder)(nil)

// NewFolder returns the store in dir. The first write creates the folder.
func NewFolder(dir string) *Folder {
	return &Folder{dir: filepath.Clean(dir)}
}

// Get implements Store. It takes no lock.
func (f *Folder) Get(ctx context.Context, key string) ([]byte, Version, error) {
	if err := CheckKey(key); err != nil {
		return nil, "", err
	}
	doc, err := f.get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotFound
	}
	if err != nil {
		return nil, "", fmt.Errorf("read %s in %s: %w", key, f.dir, err)
	}
	return doc.data, doc.version, nil
}

func (f *Folder) get(ctx context.Context, key string) (file, error) {
	root, err := f.open(ctx)
	if err != nil {
		return file{}, err
	}
	defer func() { _ = root.Close() }()
	return readFile(root, key)
}

// Put implements Store. The document is on the disk when it returns.
func (f *Folder) Put(ctx context.Context, key string, data []byte, expect Version) (Version, error) {
	if err := CheckPut(key, data); err != nil {
		return "", err
	}
	version, err := f.put(ctx, key, data, expect)
	if err != nil {
		return "", fmt.Errorf("write %s in %s: %w", key, f.dir, err)
	}
	return version, nil
}

func (f *Folder) put(ctx context.Context, key string, data []byte, expect Version) (Version, error) {
	lock, err := f.lock(ctx, key)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()

	root, err := f.open(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()

	old, err := readFile(root, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if old.version != expect {
		return "", ErrConflict
	}
	return replaceFile(root, key, data, old)
}

// Delete implements Store. Folders that it leaves empty go too.
func (f *Folder) Delete(ctx context.Context, key string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	if err := f.delete(ctx, key); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("delete %s in %s: %w", key, f.dir, err)
	}
	return nil
}

func (f *Folder) delete(ctx context.Context, key string) error {
	root, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	lock, err := f.lock(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	return removeFile(root, key)
}

// List implements Store. Files whose names are not keys are left out.
func (f *Folder) List(ctx context.Context, prefix string) ([]string, error) {
	if err := CheckPrefix(prefix); err != nil {
		return nil, err
	}
	keys, err := f.list(ctx, strings.TrimSuffix(prefix, "/"))
	if err != nil {
		return nil, fmt.Errorf("list %s in %s: %w", prefix, f.dir, err)
	}
	slices.Sort(keys)
	return keys, nil
}

// Versions implements Store. It reads each file, since a version is made of the content.
func (f *Folder) Versions(ctx context.Context, prefix string) ([]Entry, error) {
	keys, err := f.List(ctx, prefix)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	root, err := f.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("list %s in %s: %w", prefix, f.dir, err)
	}
	defer func() { _ = root.Close() }()
	entries := make([]Entry, len(keys))
	for i, key := range keys {
		entries[i].Key = key
	}
	// From the root, each file would have every folder above it opened again.
	top, err := root.OpenRoot(strings.TrimSuffix(prefix, "/"))
	if err != nil {
		return entries, ctx.Err() // a Get of each says what is wrong
	}
	defer func() { _ = top.Close() }()
	for i, key := range keys {
		doc, _ := readFile(top, strings.TrimPrefix(key, prefix)) // as does one of this
		entries[i].Version = doc.version
	}
	return entries, ctx.Err()
}

func (f *Folder) list(ctx context.Context, top string) ([]string, error) {
	root, err := f.open(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()

	if _, err := root.Stat(top); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// The root has vouched for the top, and a walk follows no link.
	// Through the root, it would open every folder above each one again.
	var keys []string
	err = fs.WalkDir(os.DirFS(f.dir), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err == nil && name != top && !entry.IsDir() && CheckKey(name) == nil {
			keys = append(keys, name)
		}
		return ctx.Err()
	})
	return keys, err
}

func (f *Folder) open(ctx context.Context) (*os.Root, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return os.OpenRoot(f.dir)
}

// lock excludes other writers of key; the operating system releases it if the
// process dies. Lock files can never be safely deleted, so all keys share 256.
func (f *Folder) lock(ctx context.Context, key string) (*flock.Flock, error) {
	dir := filepath.Join(f.dir, lockDir)
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%02x", sha256.Sum256([]byte(key))[0])
	lock := flock.New(filepath.Join(dir, name), flock.SetPermissions(privateFile))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("take the lock: %w", err)
	}
	return lock, nil
}
