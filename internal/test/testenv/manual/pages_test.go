package manual

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	_ "holdfast/internal/app" // registers the kinds
	"holdfast/internal/document"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
)

func exists(t *testing.T, name string) bool {
	_, err := os.Stat(filepath.Join(testenv.Root(t), filepath.FromSlash(name)))
	return err == nil
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	pages := Pages(t)
	for _, page := range pages {
		for _, link := range page.Links {
			if strings.HasPrefix(link.Text, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(link.Text, "#")
			to := page.Path
			if file != "" {
				to = path.Join(path.Dir(page.Path), file)
			}
			if !exists(t, to) {
				t.Errorf("%s: there is no %s", link.At, to)
			} else if anchor != "" && !slices.ContainsFunc(pages, func(p Page) bool { return p.Path == to && slices.Contains(p.Anchors, anchor) }) {
				t.Errorf("%s: %s has no heading #%s", link.At, to, anchor)
			}
		}
	}
}

// Markdown drops the cells that a row has too many, and shows no sign of it.
func TestTableRowsHaveTheCellsOfTheirHeader(t *testing.T) {
	for _, page := range Pages(t) {
		header := 0
		for i, line := range strings.Split(page.Text, "\n") {
			cells := strings.Count(line, "|") - strings.Count(line, `\|`) - 1
			switch {
			case !strings.HasPrefix(line, "|"):
				header = 0
			case header == 0:
				header = cells
			case cells != header:
				t.Errorf("%s:%d: the row has %d cells, and its header %d", page.Path, i+1, cells, header)
			}
		}
	}
}

func TestTheReadmeLinksEveryPage(t *testing.T) {
	links := Parse("README.md", Read(t, "README.md")).Links
	for _, page := range Pages(t) {
		if strings.HasPrefix(page.Path, "docs/") && !slices.ContainsFunc(links, func(link Snippet) bool { return link.Text == page.Path }) {
			t.Errorf("README.md has no link to %s", page.Path)
		}
	}
}

func TestTheManualStaysShort(t *testing.T) {
	const limit = 27_000
	words := len(strings.Fields(Read(t, "README.md")))
	for _, file := range Files(t) {
		if strings.HasPrefix(file, "docs/") {
			words += len(strings.Fields(Read(t, file)))
		}
	}
	if words >= limit {
		t.Errorf("README.md and docs have %d words; keep them under %d", words, limit)
	}
}

func TestPathsThatAreNamedExist(t *testing.T) {
	ours := regexp.MustCompile(`(?:^|\s)((?:cmd|docs|examples|functions|handlers|infra|internal|reconcile|scripts|\.ci)/[\w./-]*)(?:$|\s)`)
	placeholder := regexp.MustCompile(`KIND|NAME|\.\.\.`)
	for _, page := range Pages(t) {
		for _, snippet := range slices.Concat(page.Spans, page.Blocks) {
			text := snippet.Text
			if strings.Contains(text, "\n") {
				text = snippet.Script()
			}
			for _, found := range ours.FindAllStringSubmatch(text, -1) {
				if !placeholder.MatchString(found[1]) && !exists(t, found[1]) {
					t.Errorf("%s: there is no %s", snippet.At, found[1])
				}
			}
		}
	}
}

func TestTheMapOfTheCodeNamesEveryPackage(t *testing.T) {
	_, table, _ := strings.Cut(Read(t, "CONTRIBUTING.md"), "\n## Layout\n")
	for _, parent := range []string{"cmd", "internal", "reconcile"} {
		files, err := filepath.Glob(filepath.Join(testenv.Root(t), parent, "*", "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("found no package under %s: %v", parent, err)
		}
		for i, file := range files {
			files[i] = parent + "/" + filepath.Base(filepath.Dir(file))
		}
		for _, name := range slices.Compact(files) {
			if !strings.Contains(table, "`"+name+"`") {
				t.Errorf("the layout in CONTRIBUTING.md leaves out %s", name)
			}
		}
	}
}

func TestMakeTargetsExist(t *testing.T) {
	makefile := Read(t, "Makefile")
	for _, page := range Pages(t) {
		for _, snippet := range slices.Concat(page.Spans, page.Blocks) {
			script := snippet.Script()
			if snippet.Info == "" && strings.HasPrefix(snippet.Text, "make ") {
				script = snippet.Text
			}
			calls, err := Calls(script, "make")
			if err != nil {
				t.Errorf("%s: a shell would not take this: %v", snippet.At, err)
			}
			for _, arg := range slices.Concat(calls...) {
				if !strings.Contains(arg, "=") && !strings.Contains(makefile, "\n"+arg+":") {
					t.Errorf("%s: the Makefile has no target %s", snippet.At, arg)
				}
			}
		}
	}
}

func TestSettingsExistAndAreDocumented(t *testing.T) {
	setting := regexp.MustCompile(`\bHOLDFAST_[A-Z_]*[A-Z]\b`)
	read := map[string]bool{}
	for _, file := range Files(t) {
		if !strings.HasPrefix(file, "docs/") && !strings.HasSuffix(file, ".md") {
			for _, name := range setting.FindAllString(Read(t, file), -1) {
				read[name] = true
			}
		}
	}
	for _, page := range Pages(t) {
		for _, name := range setting.FindAllString(page.Text, -1) {
			if !read[name] {
				t.Errorf("%s: nothing reads %s", page.Path, name)
			}
		}
	}
	documented := setting.FindAllString(Read(t, "docs/reference/settings.md"), -1)
	for _, name := range setting.FindAllString(Read(t, "internal/config/config.go"), -1) {
		if !slices.Contains(documented, name) {
			t.Errorf("docs/reference/settings.md leaves out %s", name)
		}
	}
}

func TestDataBlocksParse(t *testing.T) {
	for _, page := range Pages(t) {
		for _, block := range page.Blocks {
			var decode func(any) error
			switch language, _, _ := strings.Cut(block.Info, " "); language {
			case "json":
				decode = json.NewDecoder(strings.NewReader(block.Text)).Decode
			case "yaml":
				decode = yaml.NewDecoder(strings.NewReader(block.Text)).Decode
			default:
				if strings.Contains(block.Text, "apiVersion: "+spec.APIVersion) {
					t.Errorf("%s: mark this block yaml, so that it is checked", block.At)
				}
				continue
			}
			var err error
			for err == nil {
				err = decode(new(any))
			}
			if !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", block.At, err)
			}
		}
	}
}

// A block may build on those before it on its page, as a CloudConfig does on
// its Cluster. One that shows blanks may fail for those alone.
func TestDeclarationsInPagesLoad(t *testing.T) {
	loaded := 0
	for _, page := range Pages(t) {
		// A Receiver or a Writer loads only beside another declaration.
		sofar := []spec.File{{Name: "other.yaml", Data: []byte("{apiVersion: holdfast/v1, kind: ExtensionSet, name: other, match: {names: other}, undeclared: report}")}}
		for _, block := range page.Blocks {
			if !block.IsDeclaration() {
				continue
			}
			file := spec.File{Name: block.At + "." + block.Info, Data: []byte(block.Text)}
			_, err := spec.Parse([]spec.File{file})
			if _, together := spec.Parse(append(sofar, file)); together == nil {
				sofar, err = append(sofar, file), nil
			}
			if failed, is := errors.AsType[*document.Error](err); is {
				for _, problem := range failed.Problems {
					if !strings.HasPrefix(problem.Cause, "the placeholder ") {
						t.Error(problem)
					}
				}
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("found no declaration in any page")
	}
}

func TestEveryExampleLoadsWithoutANotice(t *testing.T) {
	declarations, err := spec.Load(filepath.Join(testenv.Root(t), "examples"))
	if err != nil {
		t.Fatal(err)
	}
	for _, notice := range declarations.Notices {
		t.Error(notice)
	}
	var sources []string
	for _, set := range declarations.ExtensionSets {
		sources = append(sources, filepath.ToSlash(set.Position.File))
	}
	for _, target := range declarations.Targets {
		sources = append(sources, filepath.ToSlash(target.Head().Position.File))
	}
	for _, file := range Files(t) {
		if strings.HasPrefix(file, "examples/") && !strings.HasSuffix(file, ".md") &&
			!slices.ContainsFunc(sources, func(source string) bool { return strings.HasSuffix(source, file) }) {
			t.Errorf("%s declares nothing, so nothing checks it", file)
		}
	}
}
