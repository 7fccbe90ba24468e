# CONTRIBUTING.md describes the targets.

PUBLIC_MODULES := . zklockotel zklocktest
MODULES := $(PUBLIC_MODULES) test examples bench
PEER_PACKAGES := default-jdk-headless libcurator-recipes-java python3-kazoo
KERBEROS_PACKAGES := krb5-kdc krb5-admin-server krb5-user
LINTER_VERSION := v2.16.0
LINTER := $(CURDIR)/.tools/golangci-lint-$(LINTER_VERSION)/golangci-lint

# With RELEASE=trixie, demo, chaos and chaos-trials run on that Debian release's ZooKeeper.
ON_RELEASE := $(if $(RELEASE),$(CURDIR)/scripts/on-$(RELEASE))

# Each target installs the local server, so that is the default here.
export ZKLOCKTEST_BACKEND ?= local
export ZKLOCKTEST_IMAGE ?= zklock-zookeeper:bookworm
# The tests remove their own containers, and the reaper's image needs a registry.
export TESTCONTAINERS_RYUK_DISABLED ?= true
# The tests of installing build in other folders, and can then use the same build cache.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# One package at a time: their servers would starve each other, and sessions would expire.
# That would compile one at a time too, so go list does the compiling first.
# Usage: $(call go-test,MODULE,PACKAGES,FLAGS)
go-test = go list -C $1 -race -test -deps -export $2 >/dev/null && go test -C $1 -race -count=1 -p=1 $3 $2

TEST_EACH := $(addprefix test-module-,$(MODULES))

.NOTPARALLEL:
.PHONY: demo test test-modules $(TEST_EACH) test-interleavings test-containers test-trixie test-chaos \
	lint cross tidy api bench chaos chaos-trials server peers kerberos

demo: server
	@cd examples && $(ON_RELEASE) go run ./stock $(ARGS)

test: test-modules test-interleavings test-containers test-trixie test-chaos

test-modules: $(TEST_EACH)

$(TEST_EACH): test-module-%: server peers kerberos
	$(call go-test,$*,./...)

# Thousands of seeds, which are too slow under -race.
test-interleavings:
	go test -C test -count=1 ./interleaving

test-containers: export override ZKLOCKTEST_BACKEND := containers
test-containers: kerberos
	scripts/build-image $(ZKLOCKTEST_IMAGE)
	$(call go-test,.,.,-run Integration)
	$(call go-test,zklocktest,./...)

test-trixie: peers kerberos
	scripts/on-trixie sh -c '$(call go-test,.,.,-run Integration)'
	scripts/on-trixie sh -c '$(call go-test,test,./connect ./edge ./fault ./leader ./lease ./peer ./protocol ./sasl)'

test-chaos: server
	go run -C test/chaos -race . -duration 1m

lint: $(LINTER)
	set -e; for module in $(MODULES); do (cd $$module && go mod tidy -diff && go vet ./... && $(LINTER) run); done

cross:
	set -e; for target in darwin/arm64 windows/amd64; do for module in $(PUBLIC_MODULES); do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go build -C $$module ./...; \
	done; done

tidy:
	set -e; for module in $(MODULES); do go mod tidy -C $$module; done

api:
	go test -C test -count=1 ./release -run TestAPI -update

bench: server peers
	@scripts/need etcd-server redis-server
	go run -C bench . $(ARGS)

chaos: server
	$(ON_RELEASE) go run -C test/chaos . $(ARGS)

chaos-trials: server
	$(ON_RELEASE) test/chaos/trials.sh $(ARGS)

server:
	@$(if $(ZOOKEEPER_HOME),,scripts/need zookeeper)

peers:
	@scripts/need $(PEER_PACKAGES)

kerberos:
	@scripts/need $(KERBEROS_PACKAGES)

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
