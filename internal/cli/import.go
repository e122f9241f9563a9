package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"holdfast/internal/convert/importer"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/spec"
)

const importHelp = `Print declarations for what you have already. They are in audit mode, and hold no secret.
Each extension gets one ExtensionSet for each way in which it is set up.
Placeholders to fill in, and whatever is not carried over, are marked in them and listed on stderr.

  live        scale sets, virtual machines and Arc machines in Azure; in place of FILE, give
              subscriptions, resource groups or targets (default $HOLDFAST_SUBSCRIPTIONS)
  capz        AzureMachinePools and their kin: manifests, templates or kubectl get -o yaml
  terraform   terraform show -json, of state or of a plan
  policy      Azure Policy definitions, initiatives and assignments, in one FILE or several
  arm         a template, or scale sets and machines as the portal and az show them
  aks-engine  an API model, which becomes a Cluster
  rancher     an AKSClusterConfig or aksConfig, which becomes an AKSCluster
  azure-json  the cloud provider's azure.json, which becomes a CloudConfig

Without FILE, or with -, the input is stdin.`

func (c *cli) importFrom() *cobra.Command {
	var format, folder, parameters string
	var extensions, types []string
	cmd := &cobra.Command{
		Use:   "import --from FORMAT [FILE]",
		Short: "Make declarations from a live fleet, or another tool's files",
		Long:  importHelp,
		Example: "  holdfast import --from live > fleet.yaml\n  terraform show -json | holdfast import --from terraform --out fleet/\n" +
			"  holdfast import --from arm azuredeploy.json --parameters azuredeploy.parameters.json\n" +
			"  holdfast import --from policy assignment.json definitions/*.json --extension 'AzureMonitor*'",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var result *importer.Result
			switch {
			case !strings.EqualFold(format, "live") && len(types) > 0:
				err = errors.New("--type is for --from live")
			case !strings.EqualFold(format, "live"):
				result, err = c.importFiles(importer.Input{Format: format, Extensions: extensions}, args, parameters)
			case parameters != "":
				err = importer.ErrParameters
			default:
				result, err = c.importLive(cmd.Context(), args, types, extensions)
			}
			if err != nil {
				return err
			}
			return c.deliver(result, folder)
		},
	}
	cmd.Flags().StringVar(&format, "from", "", "the `FORMAT`: "+strings.Join(importer.Formats(), ", "))
	cmd.Flags().StringVar(&folder, "out", "", "write a file for each declaration into this `FOLDER`, replacing none")
	cmd.Flags().StringVar(&parameters, "parameters", "", "the parameters `FILE` of an ARM template or a policy")
	cmd.Flags().StringSliceVar(&extensions, "extension", nil,
		"import only the extensions with this `NAME` or type; takes * and ?")
	cmd.Flags().StringSliceVar(&types, "type", nil, "with --from live, import only this `TYPE`: scaleSet, vm or arc")
	choices(cmd, "from", importer.Formats())
	return cmd
}

func (c *cli) importFiles(in importer.Input, args []string, parameters string) (*importer.Result, error) {
	if err := importer.CheckFormat(in.Format); err != nil {
		return nil, err
	}
	switch stdin, isFile := c.stdin.(*os.File); {
	case len(args) == 0 && isFile && term.IsTerminal(int(stdin.Fd())):
		return nil, errors.New("name the FILE to import, pipe it in, or give - to paste it")
	case len(args) == 0:
		args = []string{"-"}
	}
	var files []spec.File
	size := 0
	for _, path := range args {
		file, err := c.readInput(path)
		if err != nil {
			return nil, err
		}
		size += len(file.Data)
		if len(files) > 0 && size > importer.MaxSize {
			return nil, fmt.Errorf("the files together are larger than the limit of %d MiB; give fewer",
				importer.MaxSize>>20)
		}
		files = append(files, file)
	}
	in.File, in.More = files[0], files[1:]
	if parameters != "" {
		file, err := c.readInput(parameters)
		if err != nil {
			return nil, err
		}
		in.Parameters = &file
	}
	return importer.Import(in)
}

// readInput reads a byte more than the importer takes, for it to refuse.
func (c *cli) readInput(path string) (spec.File, error) {
	name, from := "stdin", c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return spec.File{}, err
		}
		defer func() { _ = file.Close() }()
		name, from = path, file
	}
	data, err := io.ReadAll(io.LimitReader(from, importer.MaxSize+1))
	return spec.File{Name: name, Data: data}, err
}

func (c *cli) deliver(result *importer.Result, folder string) (err error) {
	if folder != "" {
		err = c.saveDeclarations(result.Declarations, folder)
	} else if text := result.Text(); len(text) > spec.MaxFileSize {
		err = fmt.Errorf("the declarations pass the limit of %d MiB for one file; write them to a folder with --out",
			spec.MaxFileSize>>20)
	} else {
		_, err = c.stdout.Write(text)
	}
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		c.notes.Notice(note)
	}
	next := "Next: holdfast plan -f " + report.Plain(cmp.Or(folder, "FILE"))
	if result.Placeholders > 0 {
		next = "Fill in " + phrase.Count(result.Placeholders, "placeholder") +
			"; holdfast validate names those that remain."
	}
	c.notes.Line("Imported %s, in audit mode. %s", phrase.Count(len(result.Declarations), "declaration"), next)
	return nil
}

// saveDeclarations writes every file, or leaves none.
func (c *cli) saveDeclarations(declarations []importer.Declaration, folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var written []string
	for _, d := range declarations {
		path := filepath.Join(folder, strings.ToLower(d.Kind)+"-"+d.Name+".yaml")
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			written = append(written, path)
			_, err = file.Write(d.Text)
			err = errors.Join(err, file.Close())
		}
		if err == nil {
			continue
		}
		for _, path := range written {
			_ = os.Remove(path) // the first error is the one to tell
		}
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already, so nothing was written; move it, or name another folder", path)
		}
		return err
	}
	for _, path := range written {
		c.out.Line("%s", report.Plain(path))
	}
	return nil
}
