//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"holdfast/internal/emulator"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
	"holdfast/internal/test/testenv/manual"
)

// recipeScripts returns the script of each named step, wherever its service keeps it.
func recipeScripts(t *testing.T, file string) map[string]string {
	t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(manual.Read(t, "docs/recipes/"+file)), &document); err != nil {
		t.Fatal(err)
	}
	scripts := map[string]string{}
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		var step struct {
			Name, Run, Bash string
			DisplayName     string `yaml:"displayName"`
			Inputs          struct {
				InlineScript string `yaml:"inlineScript"`
			}
		}
		if node.Decode(&step) == nil && step.Name+step.DisplayName != "" {
			if script := step.Run + step.Bash + step.Inputs.InlineScript; script != "" {
				scripts[step.Name+step.DisplayName] = script
			}
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	visit(&document)
	return scripts
}

// gh keeps the comment in comment.md, and its calls in comments.log. Its list also has a person's comment, and another workflow's.
const gh = `#!/bin/sh
if [ "$3" = --paginate ]; then
  [ -f comment.md ] || exit 0
  jq --raw-input --slurp '[{id: 7, user: {login: "github-actions[bot]"}, body: .},
    {id: 8, user: {login: "ada"}, body: .}, {id: 9, user: {login: "github-actions[bot]"}, body: "Tests pass"}]' comment.md | jq "$5"
else
  echo "$4 $2" >>comments.log
  cp "${6#body=@}" comment.md
fi
`

// runner stands in for a build agent. It has the local Azure's settings in place of the recipe's.
type runner struct {
	*world
	scripts map[string]string
	shell   []string
}

func newRunner(t *testing.T, file string, shell ...string) *runner {
	for _, program := range []string{"bash", "curl", "tar", "sha256sum", "git", "jq"} {
		testenv.Program(t, program)
	}
	r := &runner{newWorld(t, emulator.Options{}), recipeScripts(t, file), shell}
	for _, dir := range []string{"fleet", "temp", "bin", "holdfast-v1-linux-amd64"} {
		r.must(os.Mkdir(filepath.Join(r.dir, dir), 0o700))
	}
	r.must(os.WriteFile(filepath.Join(r.dir, "bin", "gh"), []byte(gh), 0o700))
	r.must(os.Symlink(binary, filepath.Join(r.dir, "holdfast-v1-linux-amd64", "holdfast")))
	archive := filepath.Join(r.dir, "archive.tar.gz")
	r.must(runQuietly(exec.CommandContext(t.Context(), "tar", "-czf", archive, "-C", r.dir, "holdfast-v1-linux-amd64")))
	data, err := os.ReadFile(archive)
	r.must(err)
	for name, value := range map[string]string{
		"HOLDFAST_DECLARATIONS": filepath.Join(r.dir, "published"), "PATH": filepath.Join(r.dir, "bin") + ":" + os.Getenv("PATH"),
		"ARCHIVE_URL": "file://" + archive, "ARCHIVE_SHA256": fmt.Sprintf("%x", sha256.Sum256(data)),
		"RUNNER_TEMP": filepath.Join(r.dir, "temp"), "AGENT_TEMPDIRECTORY": filepath.Join(r.dir, "temp"),
		"GITHUB_PATH": "/dev/stdout", "GITHUB_STEP_SUMMARY": filepath.Join(r.dir, "summary.md"), "PULL_REQUEST": "1",
		"GITHUB_REPOSITORY": "org/fleet", "GITHUB_OUTPUT": filepath.Join(r.dir, "output.txt"), "WAIT_FOR_ROLLOUT": "false",
		"GIT_CEILING_DIRECTORIES": filepath.Dir(r.dir), "GIT_CONFIG_GLOBAL": os.DevNull,
	} {
		r.settings[name] = value
	}
	return r
}

func (r *runner) step(code int, name string) outcome {
	r.t.Helper()
	if r.scripts[name] == "" {
		r.t.Fatalf("the recipe has no step %s", name)
	}
	cmd := exec.CommandContext(r.context(), "bash", append(r.shell, "-c", r.scripts[name])...)
	cmd.Dir, cmd.Env = r.dir, r.Environ(r.settings)
	cmd.WaitDelay = patience // a command may outlive the shell that has run out of time
	return execute(r.t, cmd, code)
}

// review plays one pull request through. shown reads the plan that the reviewers get.
func (r *runner) review(shown func(stdout string) string) {
	t, web := r.t, r.add("web")

	checksum := r.settings["ARCHIVE_SHA256"]
	r.settings["ARCHIVE_SHA256"] = strings.Repeat("0", len(checksum))
	r.step(1, "Install")
	r.settings["ARCHIVE_SHA256"] = checksum
	installed := regexp.MustCompile(`/.*`).FindString(r.step(0, "Install").stdout)
	r.settings["PATH"] = installed + ":" + r.settings["PATH"]

	r.file("fleet/login.yaml", loginDeclaration+"typo: true\n")
	assert.Contains(t, "stderr", r.step(1, "Validate").stderr, "login.yaml:10")
	r.step(1, "Plan")
	r.step(1, "Publish")

	r.file("fleet/login.yaml", loginDeclaration)
	r.step(0, "Validate")
	assert.Contains(t, "the plan", shown(r.step(0, "Plan").stdout), "1 of 1 target not as declared", login.Name)
	r.step(0, "Publish")
	r.wantWrites()

	r.deploy(1)
	r.settle()
	r.wantCarried(web, login)
	assert.Contains(t, "the plan", shown(r.step(0, "Plan").stdout), "all as declared")

	r.git("init")
	r.commit("Declare the login")
	r.file("fleet/login.yaml", withMonitor)
	r.commit("Add the monitor")
	assert.Contains(t, "the plan", shown(r.step(0, "Plan").stdout), "this change alters 1 target", "add monitor")
	r.settings["WAIT_FOR_ROLLOUT"] = "true"
	r.step(0, "Publish")
	r.settle()
	r.sweep() // the timer's, which counts the targets
	if output, err := os.ReadFile(r.settings["GITHUB_OUTPUT"]); err == nil {
		r.settings["CHANGED"] = strings.TrimPrefix(string(output), "changed=")
	}
	assert.Contains(t, "the rollout", r.step(0, "Wait").stdout, "ExtensionSet/login  done")
	r.wantCarried(web, login, monitor)
	commit := strings.TrimSpace(r.git("rev-parse", "HEAD"))
	assert.Contains(t, "the list", r.run(0, "publish", "--list").stdout, "commit "+commit[:12]+": Add the monitor")

	r.grant() // no role at all
	assert.Contains(t, "the plan", shown(r.step(1, "Plan").stdout), "1 failed or could not be read")
}

func (r *runner) git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.context(), "git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.dir, r.Environ(r.settings)
	return execute(r.t, cmd, 0).stdout
}

func (r *runner) commit(subject string) {
	r.t.Helper()
	r.git("add", "fleet")
	r.git("commit", "--message", subject)
}

func (r *runner) read(path string) string {
	r.t.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return string(data)
}

func TestTheGitHubRecipePlansAndPublishes(t *testing.T) {
	r := newRunner(t, "github-actions.yml", "-eo", "pipefail")
	r.review(func(string) string {
		comment := r.read(filepath.Join(r.dir, "comment.md"))
		assert.Contains(t, "the summary", r.read(r.settings["GITHUB_STEP_SUMMARY"]), comment)
		return comment
	})
	assert.Equal(t, "the calls", r.read(filepath.Join(r.dir, "comments.log")),
		"POST repos/org/fleet/issues/1/comments\n"+strings.Repeat("PATCH repos/org/fleet/issues/comments/7\n", 3))
}

// threads stands in for a pull request on Azure Repos, which has a person's thread too.
type threads struct {
	mu      sync.Mutex
	calls   []string
	content string
}

func (s *threads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodGet {
		ours := ""
		if s.content != "" {
			ours = `{"id":7,"properties":{"Holdfast":{"$type":"System.String","$value":"plan"}}},`
		}
		_, _ = fmt.Fprintf(w, `{"value":[%s{"id":8,"properties":null}]}`, ours)
		return
	}
	var body struct {
		Content  string
		Comments []struct{ Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	s.calls = append(s.calls, r.Method+" "+strings.TrimPrefix(r.URL.Path, "/project/_apis/git/repositories/fleet/pullRequests/1/"))
	s.content = body.Content
	for _, comment := range body.Comments {
		s.content = comment.Content
	}
}

func TestTheAzurePipelinesRecipePlansAndPublishes(t *testing.T) {
	r := newRunner(t, "azure-pipelines.yml")
	request := &threads{}
	server := httptest.NewServer(request)
	defer server.Close()
	maps.Copy(r.settings, map[string]string{
		"SYSTEM_COLLECTIONURI": server.URL + "/", "SYSTEM_TEAMPROJECTID": "project", "BUILD_REPOSITORY_ID": "fleet",
		"SYSTEM_PULLREQUEST_PULLREQUESTID": "1", "TOKEN": "token", "no_proxy": "127.0.0.1",
	})
	r.review(func(stdout string) string {
		summary := r.read(strings.TrimSpace(strings.TrimPrefix(stdout, "##vso[task.uploadsummary]")))
		r.step(0, "Comment")
		request.mu.Lock()
		defer request.mu.Unlock()
		assert.Equal(t, "the comment", request.content, summary)
		return summary
	})
	const update = "PATCH threads/7/comments/1"
	assert.Equal(t, "the calls", request.calls, []string{"POST threads", update, update, update})
}
