package funchost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// LayOut fills dir as the Functions zip is laid out, from a source that holds
// host.json and functions/*/function.json. The executable is linked, or else
// copied, under the name that host.json gives it.
func LayOut(dir string, source fs.FS, executable string) error {
	config, err := readHostConfig(source)
	if err != nil {
		return err
	}
	name := filepath.FromSlash(config.CustomHandler.Description.Executable)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("host.json: the executable %q is outside the app root", name)
	}
	if runtime.GOOS == "windows" && filepath.Ext(name) == "" {
		name += ".exe"
	}
	files, err := fs.Glob(source, "functions/*/function.json")
	if err != nil {
		return err
	}
	for _, file := range append(files, "host.json") {
		if err := copyFile(source, file, filepath.Join(dir, strings.TrimPrefix(file, "functions/")),
			0o644); err != nil {
			return err
		}
	}
	return placeExecutable(executable, filepath.Join(dir, name))
}

func copyFile(source fs.FS, name, to string, mode fs.FileMode) error {
	data, err := fs.ReadFile(source, name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, mode)
}

func placeExecutable(from, to string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	if from, err = filepath.EvalSymlinks(from); err != nil {
		return err
	}
	if sameFile(from, to) {
		return nil
	}
	// Writing through an earlier link would overwrite the file behind it.
	if err := os.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.Link(from, to) == nil || os.Symlink(from, to) == nil {
		return nil
	}
	return copyFile(os.DirFS(filepath.Dir(from)), filepath.Base(from), to, 0o755)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
