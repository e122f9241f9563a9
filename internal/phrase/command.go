package phrase

import (
	"strings"
)

const plainInShell = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_/.:=@-"

// ShellWord quotes a word, if a POSIX shell would not take it as it is.
func ShellWord(word string) string {
	if word != "" && strings.Trim(word, plainInShell) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Az writes a command of the Azure CLI, for a person to paste into a shell.
func Az(words ...string) string {
	command := "az"
	for _, word := range words {
		command += " " + ShellWord(word)
	}
	return command
}
