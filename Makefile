MODULES := . zklockotel zklocktest test examples bench
SERVER_PACKAGES := zookeeper
PEER_PACKAGES := default-jdk-headless libcurator-recipes-java python3-kazoo
LINTER_VERSION := v2.16.0
LINTER := $(CURDIR)/.tools/golangci-lint-$(LINTER_VERSION)/golangci-lint
GO_TEST := go test -race -count=1

# Each target installs the local server, so that is the default here.
export ZKLOCKTEST_BACKEND ?= local
export ZKLOCKTEST_IMAGE ?= zklock-zookeeper:bookworm
# The tests remove their own containers, and the reaper's image needs a registry.
export TESTCONTAINERS_RYUK_DISABLED ?= true

.PHONY: demo test test-modules test-containers test-chaos lint bench chaos chaos-trials server peers

demo: server
	@cd examples && go run ./stock $(ARGS)

test: test-modules test-containers test-chaos

test-modules: server peers
	set -e; for module in $(MODULES); do (cd $$module && $(GO_TEST) ./...); done
	go test -count=1 -short -run Interleavings . # thousands of seeds, too slow under -race

test-containers:
	scripts/build-image $(ZKLOCKTEST_IMAGE)
	ZKLOCKTEST_BACKEND=containers $(GO_TEST) . ./zklocktest

test-chaos: server
	go run -C test/chaos -race . -duration 1m

lint: $(LINTER)
	set -e; for module in $(MODULES); do (cd $$module && go vet ./... && $(LINTER) run); done

bench: server peers
	@scripts/need etcd-server redis-server
	go run -C bench . $(ARGS)

chaos: server
	go run -C test/chaos . $(ARGS)

chaos-trials: server
	test/chaos/trials.sh

server:
	@$(if $(ZOOKEEPER_HOME),,scripts/need $(SERVER_PACKAGES))

peers:
	@scripts/need $(PEER_PACKAGES)

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
