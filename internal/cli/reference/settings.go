package main

import (
	"fmt"
	"go/ast"
	"io/fs"
	"reflect"
	"strings"
)

const settingsFile = "internal/config/config.go"

// settings lists the fields that are read from the environment, whose comments read "Name: what it is."
func settings(repository fs.FS) (string, error) {
	file, err := parseFile(repository, settingsFile)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	for node := range ast.Preorder(file) {
		field, isField := node.(*ast.Field)
		if !isField || field.Tag == nil {
			continue
		}
		variable := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("envconfig")
		name := field.Names[0].Name
		text, named := strings.CutPrefix(oneLine(field.Doc.Text()), name+": ")
		if !named {
			return "", fmt.Errorf("%s: %s lacks its meaning; write above it: // %[2]s: what it is", settingsFile, name)
		}
		fmt.Fprintf(&page, "- `%s`: %s\n", variable, text)
	}
	return page.String(), nil
}
