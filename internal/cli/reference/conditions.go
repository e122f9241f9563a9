package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// section is a part of the page, with the packages whose codes it lists.
type section struct {
	title    string
	packages []string
}

var sections = []section{
	{"Any target", []string{"internal/drift"}},
	{"Scale sets and machines", []string{"reconcile/desired", "reconcile/planner"}},
	{"Extensions", []string{"reconcile/extensions"}},
	{"Instances", []string{"reconcile/rollout/batch"}},
	{"Cluster", []string{"reconcile/cluster"}},
	{"CloudConfig", []string{"reconcile/cloudconfig"}},
	{"AKSCluster", []string{"reconcile/aks"}},
	{"Gaps in the evidence", []string{"internal/evidence"}},
}

// code is a constant of type drift.Code, whose comment reads "Name: the meaning. The remedy."
type code struct {
	name, meaning, remedy string
	file                  string
}

func conditions(repository fs.FS) (string, error) {
	codes, err := declaredCodes(repository)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	for _, s := range sections {
		fmt.Fprintf(&page, "\n## %s\n", s.title)
		for _, c := range codes {
			if s.lists(c) {
				// holdfast codes reads these three lines.
				fmt.Fprintf(&page, "\n### %s\n%s\n%s\n", c.name, c.meaning, c.remedy)
			}
		}
	}
	return page.String(), nil
}

func (s section) lists(c code) bool { return slices.Contains(s.packages, path.Dir(c.file)) }

// declaredCodes finds every code in the source, and reports each that the page could not explain.
func declaredCodes(repository fs.FS) ([]code, error) {
	files, err := sourceFiles(repository)
	problems := []error{err}
	var all []code
	for _, file := range files {
		codes, err := codesIn(repository, file)
		problems = append(problems, err)
		all = append(all, codes...)
	}
	declaredIn := map[string]string{}
	for _, c := range all {
		if other := declaredIn[c.name]; other != "" {
			problems = append(problems, fmt.Errorf("%s: %s is also declared in %s", c.file, c.name, other))
		}
		declaredIn[c.name] = c.file
		if !slices.ContainsFunc(sections, func(s section) bool { return s.lists(c) }) {
			problems = append(problems,
				fmt.Errorf("%s: %s has no section; add one in internal/cli/reference", c.file, c.name))
		}
	}
	return all, errors.Join(problems...)
}

func sourceFiles(repository fs.FS) (files []string, err error) {
	err = fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

func parseFile(repository fs.FS, name string) (*ast.File, error) {
	source, err := fs.ReadFile(repository, name)
	if err != nil {
		return nil, err
	}
	return parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
}

func codesIn(repository fs.FS, name string) (codes []code, err error) {
	file, err := parseFile(repository, name)
	if err != nil {
		return nil, err
	}
	codeType := "drift.Code"
	if file.Name.Name == "drift" {
		codeType = "Code"
	}
	var problems []error
	for node := range ast.Preorder(file) {
		declaration, isDeclaration := node.(*ast.GenDecl)
		if !isDeclaration || declaration.Tok != token.CONST {
			continue
		}
		for _, spec := range declaration.Specs {
			constant := spec.(*ast.ValueSpec)
			if constant.Type == nil || types.ExprString(constant.Type) != codeType {
				continue
			}
			c, err := readCode(constant)
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", name, err))
			}
			c.file = name
			codes = append(codes, c)
		}
	}
	return codes, errors.Join(problems...)
}

func readCode(constant *ast.ValueSpec) (code, error) {
	c := code{name: constant.Names[0].Name}
	if len(constant.Values) != 1 || types.ExprString(constant.Values[0]) != strconv.Quote(c.name) {
		return c, fmt.Errorf("the value of %s is not its name", c.name)
	}
	text, named := strings.CutPrefix(oneLine(constant.Doc.Text()), c.name+": ")
	meaning, remedy, _ := strings.Cut(text, ". ")
	if !named || meaning == "" || remedy == "" {
		return c, fmt.Errorf("%s lacks its meaning or remedy; write above it: // %[1]s: what it means. What to do",
			c.name)
	}
	c.meaning = capitalized(meaning) + "."
	c.remedy = remedy
	return c, nil
}
