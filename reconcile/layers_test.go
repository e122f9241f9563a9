package reconcile_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// dependencies lists all that a package is built from, without its tests.
func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "holdfast/"+pkg).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", pkg, err)
	}
	return strings.Fields(string(out))
}

func TestPurePackagesReachNoSDKAndNoNetwork(t *testing.T) {
	for _, pkg := range []string{
		"internal/fleet", "internal/drift", "internal/document", "internal/spec", "internal/state",
		"reconcile/extensions", "reconcile/rollout", "reconcile/rollout/batch", "reconcile/conflict", "reconcile/pace", "reconcile/lazy",
	} {
		for _, dependency := range dependencies(t, pkg) {
			if strings.HasPrefix(dependency, "github.com/Azure") || dependency == "net/http" {
				t.Errorf("%s depends on %s", pkg, dependency)
				break
			}
		}
	}
}

// A kind is a folder that has a kind.go, apart from the contract.
func TestTheLoopAndTheSweepImportNoKind(t *testing.T) {
	files, _ := filepath.Glob("*/kind.go")
	kinds := map[string]bool{}
	for _, file := range files {
		kinds["holdfast/reconcile/"+filepath.Dir(file)] = filepath.Dir(file) != "kind"
	}
	if !kinds["holdfast/reconcile/scaleset"] {
		t.Fatalf("the kinds were not found: %v", kinds)
	}
	kinds["holdfast/reconcile/planner"] = true // which scale sets and machines share
	for _, pkg := range []string{"reconcile", "reconcile/sweep"} {
		for _, dependency := range dependencies(t, pkg) {
			if kinds[dependency] {
				t.Errorf("%s depends on %s", pkg, dependency)
			}
		}
	}
}

func productFiles(t *testing.T, pattern string) (files []string) {
	t.Helper()
	all, _ := filepath.Glob(pattern)
	for _, file := range all {
		if !strings.HasSuffix(file, "_test.go") {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return files
}

func TestTheLoopNamesNoSortOfTarget(t *testing.T) {
	sort := regexp.MustCompile(`(?i)scale ?set|IsDeclaration|cluster|cloudconfig`)
	for _, file := range productFiles(t, "*.go") {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if name := sort.Find(source); name != nil {
			t.Errorf("%s says %q", file, name)
		}
	}
}

// Code that has a context may hold its deadline against the clock. All other code is told the time.
func TestNoPlannerReadsTheClock(t *testing.T) {
	for _, file := range productFiles(t, "*/*.go") {
		tree, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(tree.Imports, func(i *ast.ImportSpec) bool { return i.Path.Value == `"context"` }) {
			continue
		}
		ast.Inspect(tree, func(node ast.Node) bool {
			selector, isSelector := node.(*ast.SelectorExpr)
			if !isSelector {
				return true
			}
			pkg, isName := selector.X.(*ast.Ident)
			if isName && pkg.Name == "time" && (selector.Sel.Name == "Now" || selector.Sel.Name == "Since") {
				t.Errorf("%s calls time.%s", file, selector.Sel.Name)
			}
			return true
		})
	}
}
