VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD_FLAGS = -trimpath -ldflags "-s -w -X holdfast/internal/cli.version=$(VERSION)"

# Azure Functions runs a static binary, so that is what is built and tested.
export CGO_ENABLED = 0

.PHONY: help build install demo package deploy infra docs dist check test test-race simulate soak test-guards test-interop test-cluster test-live lint bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/holdfast
	go build $(BUILD_FLAGS) -o bin/ ./cmd/holdfast

install: ## Install holdfast into Go's bin folder
	go install $(BUILD_FLAGS) ./cmd/holdfast

demo: build ## Watch Holdfast repair a fleet on a local Azure
	bin/holdfast demo

package: build ## Build dist/holdfast-functions.zip, the function app
	GOOS=linux GOARCH=amd64 go build $(BUILD_FLAGS) -o bin/linux-amd64/ ./cmd/holdfast
	bin/holdfast package --binary bin/linux-amd64/holdfast -o dist/holdfast-functions.zip

deploy: package ## Deploy to Azure with az, as deploy.env says; see docs/deploy.md
	scripts/deploy

infra: ## Compile infra/main.bicep and infra/group.bicep, with the pinned Bicep
	.ci/tools bicep
	PATH="$(CURDIR)/.tools/bin:$$PATH" scripts/infra infra/main.bicep infra/main.json
	PATH="$(CURDIR)/.tools/bin:$$PATH" scripts/infra infra/group.bicep infra/group.json

docs: ## Generate docs/reference from the code
	go run ./internal/cli/reference

dist: ## Build archives for Linux, macOS and Windows, with checksums, in dist/
	scripts/dist $(VERSION) dist $(PLATFORMS)

# check lints what differs from this revision: by default, the work that is not on main yet.
BASE ?= $(shell git merge-base HEAD main 2>/dev/null || echo HEAD)

check: ## The inner loop: vet, lint of what changed since BASE, and the short tests
	go vet ./...
	.ci/tools lint
	.tools/bin/golangci-lint run --new-from-rev $(BASE) ./...
	go test -short ./...

test: ## Run the tests; needs only Go
	go test -timeout 30m ./...

# A package is concurrent if its own code starts a goroutine or shares memory that changes.
CONCURRENCY = ^[[:space:]]*go [[:alpha:]]|errgroup\.|atomic\.|sync\.(Mutex|RWMutex|Map|Pool|WaitGroup)|AfterFunc
CONCURRENT_FOLDERS = $(dir $(shell grep -rlE --include='*.go' --exclude='*_test.go' --exclude-dir=.tools '$(CONCURRENCY)' .))
CONCURRENT = $(filter $(CONCURRENT_FOLDERS:./%/=holdfast/%),$(shell go list ./...))

# The tests of the engine and its kinds take one pass at a time, and ten times as long under the detector.
# So it gets those in which work runs side by side: sweeps, applies, and the shipped binary's handlers with each kind.
ENGINE = holdfast/reconcile holdfast/reconcile/cluster holdfast/reconcile/cloudconfig holdfast/reconcile/aks holdfast/reconcile/planner
RACE_ENGINE ?= ASweep|TestSweep|Apply|Storm
RACE_BINARY ?= Handlers|AHundredCopies|CredentialIsRotated|PrivateAKS|RolloutOnADeployment|DevRuns|TestInventory|AReportGoes

test-race: ## Run the tests of concurrent code under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -short -timeout 30m $(filter-out $(ENGINE),$(CONCURRENT))
	CGO_ENABLED=1 go test -race -short -timeout 30m -run '$(RACE_ENGINE)' ./reconcile
	go test -timeout 30m -run '$(RACE_BINARY)' ./internal/test/e2e -detect-races

SEED ?= 0
simulate: SEEDS ?= 400
soak: SEEDS ?= 10000
simulate: ## Run 400 seeds of the simulation; see internal/test/README.md
	scripts/simulate $(SEED) $(SEEDS)

soak: ## Run 10,000 seeds of the simulation
	scripts/simulate $(SEED) $(SEEDS)

test-guards: ## Remove each guard of the engine in turn, and expect the simulation or a test to fail
	go test -count=1 -timeout 0 -v -run TestEachGuardIsMissed ./internal/test/simulation -guards -seeds 2000

test-interop: ## Test against other people's programs, which it installs
	.ci/tools
	.ci/interop

test-cluster: ## Bring up the example's Kubernetes cluster in namespaces; needs root. SIZE=small has one control-plane machine
	.ci/tools cluster
	scripts/test-cluster $(SIZE)

test-live: ## Run the smoke test, which can use a subscription of yours
	go test -tags live -count=1 -timeout 120m -v ./internal/test/live

# golangci-lint shares its cache between checkouts, and keeps each finding with the path that it was first seen at.
# A finding that a comment silences comes back once that checkout is gone, so no finding may be silenced.
lint: ## Run golangci-lint, which it installs
	.ci/tools lint
	! grep -rnE --include='*.go' --exclude-dir=.tools '// ?nolint' .
	.tools/bin/golangci-lint run ./...

BENCHMARKED = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Benchmark' ./internal ./reconcile ./handlers)))

bench: ## Run every benchmark, and print the tables of docs/performance.md; installs Terraform
	.ci/tools terraform
	PATH="$(CURDIR)/.tools/bin:$$PATH" TERRAFORM_PLUGIN_DIR="$(CURDIR)/.tools/lib/terraform/plugins" \
		go test -tags bench -p 1 -timeout 60m -run '^$$' -bench . -benchtime 1x $(BENCHMARKED)

clean: ## Remove what was built, and the links to the tools
	rm -rf bin dist .tools
