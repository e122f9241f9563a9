package importer

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"holdfast/internal/document/tree"
)

var formatItem = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

func formatText(args []*tree.Node) *tree.Node {
	sure, size := isKnownText(args[0]), 0
	text := formatItem.ReplaceAllStringFunc(args[0].Text, func(item string) string {
		if item == "{{" || item == "}}" {
			return item[:1]
		}
		i, err := strconv.Atoi(item[1 : len(item)-1])
		sure = sure && err == nil && i >= 0 && i < len(args)-1 && args[i+1].IsScalar() && size < maxText
		if !sure {
			return ""
		}
		size += len(args[i+1].Text)
		return spelling(args[i+1])
	})
	if !sure {
		return nil
	}
	return tree.String(text)
}

func join(args []*tree.Node) *tree.Node {
	items := args[0].Items
	if !args[0].Is(tree.List) || !all(items, tree.Text) || !args[1].Is(tree.Text) ||
		len(items)*len(args[1].Text) > maxText {
		return nil
	}
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = item.Text
	}
	return tree.String(strings.Join(parts, args[1].Text))
}

func onText(do func([]string) string) func([]*tree.Node) *tree.Node {
	return func(args []*tree.Node) *tree.Node {
		if !all(args, tree.Text) {
			return nil
		}
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = arg.Text
		}
		return tree.String(do(texts))
	}
}

func replaceText(args []*tree.Node) *tree.Node {
	if args[1].Text == "" || strings.Count(args[0].Text, args[1].Text)*len(args[2].Text) > maxText {
		return nil
	}
	return onText(func(t []string) string { return strings.ReplaceAll(t[0], t[1], t[2]) })(args)
}

func toBase64(texts []string) string { return base64.StdEncoding.EncodeToString([]byte(texts[0])) }

// uri replaces what follows the base's last slash.
func uri(args []*tree.Node) *tree.Node {
	base := args[0].Text
	if !all(args, tree.Text) || strings.Count(base, "/") < 3 || strings.Contains(base, "?") ||
		strings.IndexAny(args[1].Text, "/.") == 0 || strings.Contains(args[1].Text, "://") {
		return nil
	}
	return tree.String(base[:strings.LastIndex(base, "/")+1] + args[1].Text)
}

func split(args []*tree.Node) *tree.Node {
	if !all(args, tree.Text) || args[1].Text == "" || len(args[0].Text) > maxText {
		return nil
	}
	return tree.Strings(strings.Split(args[0].Text, args[1].Text)...)
}

// isASCII reports whether a place in the text means the same in bytes as it does to Azure.
func isASCII(n *tree.Node) bool {
	return n.Is(tree.Text) && utf8.RuneCountInString(n.Text) == len(n.Text)
}

func substring(args []*tree.Node) *tree.Node {
	size := int64(len(args[0].Text))
	start, ok := integer(args[1])
	count, counted := size-start, true
	if len(args) == 3 {
		count, counted = integer(args[2])
	}
	if !isASCII(args[0]) || !ok || !counted || start < 0 || start > size || count < 0 || count > size-start {
		return nil
	}
	return tree.String(args[0].Text[start : start+count])
}

func cut(args []*tree.Node, front bool) *tree.Node {
	whole := args[0]
	size := int64(len(args[0].Text) + len(args[0].Items))
	at, ok := integer(args[1])
	start, end := min(max(at, 0), size), size
	if front {
		start, end = 0, start
	}
	switch {
	case ok && isASCII(whole):
		return tree.String(whole.Text[start:end])
	case ok && whole.Is(tree.List):
		return tree.NewList(whole.Items[start:end]...)
	}
	return nil
}

// hasAffix ignores letter case, as startsWith and endsWith do.
func hasAffix(has func(text, affix string) bool) func([]*tree.Node) *tree.Node {
	return func(args []*tree.Node) *tree.Node {
		if !all(args, tree.Text) {
			return nil
		}
		return tree.Bool(has(strings.ToLower(args[0].Text), strings.ToLower(args[1].Text)))
	}
}

func padLeft(args []*tree.Node) *tree.Node {
	width, ok := integer(args[1])
	padding := " "
	if len(args) == 3 {
		padding = args[2].Text
	}
	if !ok || width < 0 || width > maxText || len(padding) != 1 || !args[0].IsScalar() {
		return nil
	}
	short := int(width) - utf8.RuneCountInString(args[0].Text)
	return tree.String(strings.Repeat(padding, max(short, 0)) + args[0].Text)
}

func fromBase64(args []*tree.Node) *tree.Node {
	text, err := base64.StdEncoding.DecodeString(args[0].Text)
	if err != nil || !args[0].Is(tree.Text) || !utf8.Valid(text) {
		return nil
	}
	return tree.String(string(text))
}

func fromBase64JSON(args []*tree.Node) *tree.Node {
	if text := fromBase64(args); text != nil {
		return fromJSON([]*tree.Node{text})
	}
	return nil
}
