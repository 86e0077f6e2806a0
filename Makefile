PYTHON ?= python3
# A release such as 2.18, which gets a virtual environment of its own. By default, the newest that PYTHON allows.
ANSIBLE_CORE ?=
# The major release of Helm that the tests and `make env` use.
HELM ?= 4
# Each integration worker starts a fleet of its own. 0 runs the tests in pytest's own process.
WORKERS ?= 3

# Ansible finds a collection at ansible_collections/<namespace>/<name>. That link and the virtual environment
# live outside the checkout, where no tool walks into them.
DOWNLOADS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/flotilla-kube
CACHE ?= $(DOWNLOADS)/checkout-$(firstword $(shell echo '$(CURDIR)' | cksum))$(ANSIBLE_CORE:%=-core-%)
VENV := $(CACHE)/venv
OLDEST := $(CACHE)/oldest-core
IMPORTER := $(CACHE)/importer
RENDERERS := $(DOWNLOADS)/helm-$(HELM)
OLDEST_RENDERERS := $(DOWNLOADS)/helm-3
COLLECTION := $(CACHE)/ansible_collections/flotilla/kube
PACKAGE := ansible_collections.flotilla.kube.plugins
PIP_INSTALL := pip install --quiet --no-compile --disable-pip-version-check
INSTALL := $(VENV)/bin/$(PIP_INSTALL) 'ansible-core$(if $(ANSIBLE_CORE),==$(ANSIBLE_CORE).*,>=2.16)'
ON_SERVERS := pytest --quiet --numprocesses=$(WORKERS) --dist=loadfile --durations=10 tests/integration
# test_secrecy.py runs every module, and fails when one is left out.
ANSIBLE_FACING := \
	$(addprefix tests/integration/modules/test_,secrecy.py hub_text.py inventory.py action_base.py) \
	$(addprefix tests/integration/roles/test_,awx.py service_installation.py) \
	tests/integration/sandbox/test_sandbox_module.py::test_the_role_starts_clusters_that_outlive_it_and_absent_leaves_nothing \
	tests/unit/ansible
LINTERS := lint-ruff lint-types lint-layers lint-ansible lint-docs lint-changelog lint-sanity

export PATH := $(VENV)/bin:$(RENDERERS)/bin:$(PATH)
export PYTHONPATH := $(CACHE)
export ANSIBLE_COLLECTIONS_PATH := $(CACHE)
export ANSIBLE_LOCALHOST_WARNING := false
export ANSIBLE_INVENTORY_UNPARSED_WARNING := false
# ansible-core 2.19 imports what cryptography has deprecated, and every command would begin with that warning.
export PYTHONWARNINGS ?= ignore:DSA is deprecated
# Each of the tests' many processes would compile the collection anew.
unexport PYTHONDONTWRITEBYTECODE

MAKEFLAGS += --no-print-directory
.PHONY: help demo down clean test lint $(LINTERS) unit integration slow molecule oldest-core sanity importer bench crds env

help:
	@sed -n 's/^## //p' Makefile

## make demo         start a hub and three members, deploy an application, and show a failover
demo: $(VENV)/runtime
	ansible-playbook flotilla.kube.demo $(ARGS)

## make down         stop the demo's clusters, and remove their data
down: $(VENV)/runtime
	ansible-playbook flotilla.kube.demo -e sandbox_state=absent $(ARGS)

## make clean        the same, and remove the virtual environment and the downloaded programs
clean: down
	rm -rf '$(VENV)' '$(OLDEST)' '$(IMPORTER)' '$(CACHE)/ansible_collections' '$(CACHE)/mypy' '$(DOWNLOADS)'/kubernetes-* \
		'$(DOWNLOADS)'/helm-*

## make test         lint, unit, integration and molecule
# The integration tests mostly wait, so the other parts take turns beside them. Each prints its output when it ends.
test: $(VENV)/tools $(RENDERERS)/.complete
	@$(MAKE) --jobs=2 --keep-going --output-sync=target integration molecule unit lint
	@echo 'Lint, unit, integration and molecule tests passed.'

# Dozens of servers share the machine, and each wastes less of it on a single thread and with fewer garbage collections.
integration slow molecule oldest-core: export GOMAXPROCS ?= 1
integration slow molecule oldest-core: export GOGC ?= 300

## make lint         the linters, the type checker and the sanity tests
lint: $(LINTERS)

$(LINTERS) unit integration slow molecule sanity importer: $(VENV)/tools
unit integration slow molecule: $(RENDERERS)/.complete

lint-ruff:
	ruff check
	ruff format --check

lint-types:
	cd '$(CACHE)' && mypy --config-file '$(CURDIR)/pyproject.toml' --cache-dir mypy --package $(PACKAGE)
	MYPYPATH='$(CACHE)' mypy --cache-dir '$(CACHE)/mypy' --package benchmarks

lint-layers:
	lint-imports --no-cache --no-logo

lint-ansible:
	ansible-lint

lint-docs:
	antsibull-docs lint-collection-docs --plugin-docs --validate-collection-refs self --skip-rstcheck .

lint-changelog:
	antsibull-changelog lint
	antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml

lint-sanity:
	pytest --quiet tests/sanity -m 'not slow'

## make sanity       the tests of ansible-test sanity that install tools, such as validate-modules, pylint and import
sanity:
	pytest --quiet --numprocesses=2 --durations=8 tests/sanity/test_ansible_test.py -m slow $(ARGS)

## make importer     the checks that Galaxy and Automation Hub make of an upload
importer: $(IMPORTER)/tools
	FLOTILLA_TEST_IMPORTER='$(IMPORTER)' pytest --quiet tests/sanity/test_galaxy_importer.py

## make unit         the tests that need no server
unit:
	pytest --quiet tests/unit $(ARGS)

## make integration  the tests against real API servers
integration:
	$(ON_SERVERS) -m 'not slow' $(ARGS)

## make slow         the long ones among them; CI runs these after `make test`
slow:
	$(ON_SERVERS) -m slow $(ARGS)

## make oldest-core  every module, role and plugin on ansible-core 2.16, and charts on Helm 3
oldest-core: export PATH := $(OLDEST)/bin:$(OLDEST_RENDERERS)/bin:$(PATH)
oldest-core: $(OLDEST)/tools $(OLDEST_RENDERERS)/.complete
	$(OLDEST)/bin/pytest --quiet --numprocesses=2 --dist=loadfile --durations=5 $(ANSIBLE_FACING) $(ARGS)

## make molecule     the scenarios in extensions/molecule
# With shared state, `test` does not first remove what an interrupted run left behind.
molecule:
	molecule destroy
	molecule test --all

## make bench        measure speed and memory; ARGS=--help lists the benchmarks
bench: $(VENV)/runtime
	python -m benchmarks $(ARGS)

## make crds         write the generated CRDs to docs/crds, where a change to them can be reviewed
crds: $(VENV)/runtime
	cd tests && python -m support.crd_files

## make env          for eval "$(make -s env)", which gives a shell the tools and this checkout's collection
env: $(VENV)/tools $(RENDERERS)/.complete
	@echo 'export PATH="$(VENV)/bin:$(RENDERERS)/bin:$$PATH" PYTHONPATH="$(CACHE)" ANSIBLE_COLLECTIONS_PATH="$(CACHE)"'

$(VENV)/runtime: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Set PYTHON to Python 3.11 or later.")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -r requirements.txt
	mkdir -p $(dir $(COLLECTION))
	ln -sfn '$(CURDIR)' $(COLLECTION)
	touch $@

$(VENV)/tools: $(VENV)/runtime requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@

$(DOWNLOADS)/helm-%/.complete: | $(VENV)/runtime
	$(VENV)/bin/python tests/support/conda_forge.py '$(@D)' 'kubernetes-helm $*.*' 'kustomize 5.*'
	touch $@

$(OLDEST)/tools: $(VENV)/runtime
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/$(PIP_INSTALL) 'ansible-core==2.16.*' ansible-runner pytest pytest-asyncio pytest-timeout pytest-xdist \
		-r requirements.txt
	touch $@

# It pins older releases of some of the other tools.
$(IMPORTER)/tools:
	$(PYTHON) -m venv $(IMPORTER)
	$(IMPORTER)/bin/$(PIP_INSTALL) galaxy-importer
	touch $@
