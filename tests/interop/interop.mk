# make test-interop  tests against a Kafka broker, Storm's own components and two NDN libraries, which it fetches
#                    into build/interop; ONLY=text picks the tests whose name contains the text

# Builds with and without sanitizers share it.
INTEROP := build/interop
STORM_VERSION := 2.6.4

.PHONY: test-interop eslint-interop

test-interop:
	@$(PACKAGES) install build e2e interop
	@$(MAKE) $(IN_PARALLEL) all $(INTEROP)/kafka.fetched $(INTEROP)/storm.fetched $(INTEROP)/venv.fetched \
		$(INTEROP)/ndnts.fetched
	@$(TEST_ENVIRONMENT) $(INTEROP)/venv/bin/python -B -m pytest tests/interop $(if $(ONLY),-k '$(ONLY)')

$(INTEROP)/kafka.fetched: tests/interop/pom.xml
	@echo "fetch Kafka"
	@rm -rf $(INTEROP)/kafka
	@mvn --batch-mode --quiet --file $< -Dmaven.repo.local='$(abspath $(INTEROP))/maven' \
		dependency:copy-dependencies -DoutputDirectory='$(abspath $(INTEROP))/kafka'
	@touch $@

# After Kafka, since two Mavens should not share a repository. The pom only pins the plugin.
$(INTEROP)/storm.fetched: tests/interop/interop.mk | $(INTEROP)/kafka.fetched
	@echo "fetch Storm's multilang adapters"
	@rm -rf $(INTEROP)/storm
	@for language in python javascript ruby; do \
		mvn --batch-mode --quiet --file tests/interop/pom.xml -Dmaven.repo.local='$(abspath $(INTEROP))/maven' \
			dependency:copy -Dartifact=org.apache.storm:multilang-$$language:$(STORM_VERSION) \
			-DoutputDirectory='$(abspath $(INTEROP))/storm' || exit; done
	@touch $@

# pytest is the system's.
$(INTEROP)/venv.fetched: tests/interop/requirements.txt
	@echo "fetch Python packages"
	@$(PYTHON) -m venv --clear --system-site-packages $(INTEROP)/venv
	@$(INTEROP)/venv/bin/python -m pip install --quiet --requirement $<
	@touch $@

# NDNts warns that it wants Node.js 22; the parts that are used here run on older ones.
$(INTEROP)/ndnts.fetched: tests/interop/package.json
	@echo "fetch NDNts"
	@rm -rf $(INTEROP)/ndnts && mkdir -p $(INTEROP)/ndnts && cp $< $(INTEROP)/ndnts
	@npm install --prefix $(INTEROP)/ndnts --loglevel error --ignore-scripts --no-audit --no-fund --no-package-lock \
		--no-update-notifier >/dev/null
	@touch $@

eslint: eslint-interop
eslint-interop:
	@NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config tests/browser/eslint.json --env node \
		$(wildcard tests/interop/ndn_peers/*.mjs)
