package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
	"holdfast/internal/test/testenv/manual"
)

func TestThePagesAreUpToDate(t *testing.T) {
	for _, name := range pages {
		want, err := generate(os.DirFS(testenv.Root(t)), name)
		if err != nil {
			t.Error(err)
		} else if manual.Read(t, folder+"/"+name) != want {
			t.Errorf("%s/%s is not what the code says; run make docs", folder, name)
		}
	}
}

func codesFile(lines ...string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte("package kind\nconst (\n" + strings.Join(lines, "\n") + "\n)")}
}

func TestACodeNeedsItsMeaningAndRemedy(t *testing.T) {
	const (
		file     = "reconcile/aks/codes.go"
		comment  = "// Stuck: it does\n// not move. Push it. Twice."
		constant = `Stuck drift.Code = "Stuck"`
	)
	page, err := conditions(fstest.MapFS{file: codesFile(comment, constant)})
	if err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, "the page", page, "## AKSCluster\n\n### Stuck\nIt does not move.\nPush it. Twice.\n")

	for _, c := range []struct {
		repository fstest.MapFS
		want       string
	}{
		{fstest.MapFS{file: codesFile(constant)}, "lacks its meaning or remedy"},
		{fstest.MapFS{file: codesFile("// Stuck: it does not move.", constant)}, "lacks its meaning or remedy"},
		{fstest.MapFS{file: codesFile("// Other: it moves. Wait.", constant)}, "lacks its meaning or remedy"},
		{fstest.MapFS{file: codesFile(comment, `Stuck drift.Code = "stuck"`)}, "is not its name"},
		{fstest.MapFS{"reconcile/new/codes.go": codesFile(comment, constant)}, "has no section"},
		{fstest.MapFS{
			file:                         codesFile(comment, constant),
			"reconcile/cluster/codes.go": codesFile(comment, constant),
		}, "is also declared"},
	} {
		_, err := conditions(c.repository)
		assert.ErrorSays(t, err, c.want)
	}
}

func TestASettingNeedsItsMeaning(t *testing.T) {
	const source = "package config\ntype Settings struct {\nNew string `envconfig:\"NEW\"`\n}"
	_, err := settings(fstest.MapFS{settingsFile: {Data: []byte(source)}})
	assert.ErrorSays(t, err, "New lacks its meaning")
}
