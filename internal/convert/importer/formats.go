package importer

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/document/textfile"
	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

// MaxSize is the most bytes in a file.
const MaxSize = document.MaxTotalSize

// format is one tool's file.
type format struct {
	name, noun string
	// extensions is set if it gives ExtensionSets, and parameters if it takes a file of those.
	extensions, parameters bool
	// templated is set if it has no variables of its own, so that any in it are another tool's, and unfilled.
	templated bool
	// recognise reports whether a document is of this format.
	recognise func(*tree.Node) bool
	// prepare, if there is one, rewrites the text before it is parsed. It keeps the lines.
	prepare func(*session, []byte) []byte
	// read is nil for Azure Policy, whose files are read together.
	read func(*session, []*tree.Node)
}

var formats = []format{
	{
		name: "capz", noun: "a Cluster API manifest", extensions: true,
		recognise: isCAPZ, prepare: (*session).prepareTemplate, read: (*session).readCAPZ,
	},
	{
		name: "terraform", noun: "the output of terraform show -json", extensions: true,
		recognise: isTerraform, read: (*session).readTerraform,
	},
	{
		name:       "policy",
		noun:       "an Azure Policy definition, initiative or assignment",
		extensions: true,
		parameters: true,
		recognise:  holdsPolicy,
	},
	{
		name: "arm", noun: "an ARM template or resource", extensions: true, parameters: true,
		recognise: isARM, read: (*session).readARM,
	},
	{
		name: "aks-engine", noun: "an aks-engine API model", templated: true,
		recognise: isAPIModel, read: (*session).readAKSEngine,
	},
	{
		name: "rancher", noun: "a Rancher AKS configuration", templated: true,
		recognise: isRancher, prepare: (*session).preparePaste, read: (*session).readRancher,
	},
	{
		name: "azure-json", noun: "a cloud provider's azure.json", templated: true,
		recognise: isAzureJSON, prepare: (*session).prepareAzureJSON, read: (*session).readAzureJSON,
	},
}

// Formats are the names that --from takes.
func Formats() []string {
	names := []string{"live"}
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

func findFormat(name string) (format, error) {
	for _, f := range formats {
		if strings.EqualFold(f.name, name) {
			return f, nil
		}
	}
	return format{}, fmt.Errorf("--from cannot be %.40q; use one of %s", name, strings.Join(Formats(), ", "))
}

// CheckFormat refuses a name that is no file format, before anyone waits for the file.
func CheckFormat(name string) error {
	_, err := findFormat(name)
	return err
}

// open parses the file, and makes sure that it is of the format.
func (s *session) open(f format) ([]*tree.Node, error) {
	if bytes.HasPrefix(s.File.Data, []byte("PK\x03\x04")) {
		return nil, problem(s.File.Name, 0, "this is a zip archive, such as a saved Terraform plan; "+showJSON)
	}
	text, err := decode(s.File)
	if err != nil {
		return nil, err
	}
	prepared := text
	if f.prepare != nil {
		prepared = f.prepare(s, text)
	}
	documents, err := parse(s.File.Name, prepared)
	if err == nil && slices.ContainsFunc(documents, f.recognise) {
		return documents, nil
	}
	switch other := identify(text, f); {
	case other != "":
		return nil, problem(s.File.Name, 0, other)
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, problem(s.File.Name, 0, "the input is empty; check the command that wrote it")
	}
	return nil, problem(s.File.Name, 0,
		"this is not "+f.noun+", nor any other format that can be imported; see holdfast import --help")
}

func decode(file spec.File) ([]byte, error) {
	if len(file.Data) > MaxSize {
		return nil, problem(file.Name, 0,
			fmt.Sprintf("the input is larger than the limit of %d MiB; split it", MaxSize>>20))
	}
	text, err := textfile.Decode(file.Data)
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, problem(file.Name, bad.Line, bad.Cause+"; "+textfile.Remedy)
	}
	return withoutFence(text), err
}

var markdownFence = regexp.MustCompile("(?s)^(\\s*)```\\w* *(\n.*\n)```\\s*$")

// withoutFence takes a paste out of its Markdown fence, and keeps its lines.
func withoutFence(text []byte) []byte { return markdownFence.ReplaceAll(text, []byte("$1$2")) }

// parse reads JSON or YAML, whatever the file is called. A list at the top, and
// a list as kubectl, Resource Manager or Resource Graph wraps one, gives its items as documents.
func parse(file string, text []byte) (documents []*tree.Node, err error) {
	var roots []*tree.Node
	if strict := strictJSON(text); bytes.IndexAny(bytes.TrimSpace(strict), "{[") == 0 {
		roots, err = document.ReadJSON(file, strict, 0)
	} else {
		roots, err = document.ReadYAML(file, text)
	}
	for _, root := range roots {
		root.Walk("", dropRepeats)
		switch {
		case root.Is(tree.List):
			documents = append(documents, root.Items...)
		case root.Get("items").Is(tree.List):
			documents = append(documents, root.Get("items").Items...)
		case root.Get("value").Is(tree.List):
			documents = append(documents, root.Get("value").Items...)
		case root.Get("data").Is(tree.List):
			documents = append(documents, root.Get("data").Items...)
		default:
			documents = append(documents, root)
		}
	}
	return documents, err
}

// dropRepeats leaves one of an object's members that have the same key and the same value.
func dropRepeats(_ string, object *tree.Node) {
	if len(object.Members) < 2 {
		return
	}
	first := make(map[string]*tree.Node, len(object.Members))
	object.Members = slices.DeleteFunc(object.Members, func(m tree.Member) bool {
		earlier, repeated := first[m.Key]
		if !repeated {
			first[m.Key] = m.Value
		}
		return repeated && equal(earlier, m.Value)
	})
}

const showJSON = "give --from terraform the output of terraform show -json"

var (
	hclBlock = regexp.MustCompile(
		`(?m)^((resource|data) +"[\w-]+" +"[\w-]+"|(provider|variable|module) +"[\w-]+"|terraform) *\{`)
	bicepResource = regexp.MustCompile(
		`(?m)^((resource|module) +\w+ +'[^']+' +(existing +)?=|param +\w+ +\w+|var +\w+ +=)`)
)

// identify says what a file is instead of the format asked for, and what to do with it, or returns "".
func identify(text []byte, asked format) string {
	// A file that parses only after some format's preparation may well be of that format.
	scratch := newSession(Input{})
	documents, _ := parse("", scratch.preparePaste(scratch.prepareTemplate(quoteVariables(text))))
	for _, f := range formats {
		if !slices.ContainsFunc(documents, f.recognise) {
			continue
		}
		if f.name == asked.name {
			return ""
		}
		return "this is " + f.noun + "; use --from " + f.name
	}
	for _, n := range documents {
		switch {
		case strings.EqualFold(n.Get("apiVersion").Scalar(), spec.APIVersion):
			return "this is a Holdfast declaration already; check it with holdfast validate"
		case n.Get("lineage") != nil && n.Get("terraform_version") != nil:
			return "this is Terraform's own state file; " + showJSON
		case n.Get("@module").Scalar() == "terraform.ui":
			return "this is the log of a Terraform run; " + showJSON
		case isParametersFile(n):
			return "this is an ARM parameters file; give it as --parameters, beside --from arm and the template"
		}
	}
	switch {
	case hclBlock.Match(text):
		return "this is Terraform's own language; " + showJSON
	case bicepResource.Match(text):
		return "this is Bicep; give --from arm the output of bicep build --stdout"
	}
	return ""
}

func isParametersFile(n *tree.Node) bool {
	return strings.Contains(strings.ToLower(n.Get("$schema").Scalar()), "deploymentparameters")
}
