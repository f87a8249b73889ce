# make test-browser  tests the dashboard in headless Chromium; ONLY=text picks the tests whose name contains the text
# make screenshots   pictures the dashboard in build/screenshots

DASHBOARD_SCRIPTS := $(wildcard coordinator/dashboard/*.js)

# Chromium probes for a route to the internet whatever its flags say, so it gets a network with only loopback.
BROWSER_PYTEST = $(TEST_ENVIRONMENT) unshare --map-root-user --net \
	sh -c 'PATH=$$PATH:/usr/sbin:/sbin ip link set lo up && exec "$$@"' - $(PYTHON) -B -m pytest

.PHONY: test-browser screenshots

test-browser:
	@$(PACKAGES) install build e2e browser
	@$(MAKE) $(IN_PARALLEL) all
	@$(BROWSER_PYTEST) -n 2 tests/browser $(if $(ONLY),-k '$(ONLY)')

screenshots:
	@$(PACKAGES) install build e2e browser
	@$(MAKE) $(IN_PARALLEL) all
	@$(BROWSER_PYTEST) tests/browser/screenshots.py $(if $(ONLY),-k '$(ONLY)')

tsc:
	@tsc --allowJs --checkJs --strict --noEmit --target es2022 --moduleResolution node $(DASHBOARD_SCRIPTS)

# A Node.js that is not Debian's does not look where Debian keeps ESLint's modules.
eslint:
	@NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config tests/browser/eslint.json $(DASHBOARD_SCRIPTS)
