# make deb           makes build/spate_VERSION_ARCHITECTURE.deb; DEBFULLNAME and DEBEMAIL name its maintainer
# make dist          makes build/spate-VERSION.tar.gz
# make test-install  tries both ways of installing, and the README's commands, in fresh Debian roots. It needs root.
#                    STEPS="deb source" picks some of those in packaging/test-install.sh

# In the tarball, every file has the time of the commit.
SOURCE_DATE_EPOCH ?= $(shell if [ -e .git ]; then git log -1 --format=%ct; else stat --format=%Y Makefile; fi)
RELEASE = VERSION=$(VERSION) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH)
STEPS ?= deb units source demo test

.PHONY: deb dist test-install

deb:
	@$(PACKAGES) install build deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) $(IN_PARALLEL) all
	@umask 022 && $(MAKE) --silent install DESTDIR=$(abspath $(BUILD)/deb) PREFIX=/usr >/dev/null
	@$(RELEASE) packaging/deb.sh $(BUILD)/deb $(BUILD)

dist:
	@$(RELEASE) packaging/dist.sh spate-$(VERSION) $(BUILD)

test-install: $(if $(filter deb units,$(STEPS)),deb)
	@$(PACKAGES) install roots $(filter units,$(STEPS))
	@packaging/test-install.sh $(BUILD)/spate_$(VERSION)_$$(dpkg --print-architecture).deb $(STEPS)

include packaging/aarch64.mk
