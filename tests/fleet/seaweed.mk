# SeaweedFS, the object store of the fleet tests. Debian has none, so it comes from conda-forge.

# Builds with and without sanitizers share it.
SEAWEED := build/fleet/seaweed
# 4.18 holds writes for 15 seconds after it starts. 4.09 cannot continue a listing, which tests/e2e/s3.py covers.
SEAWEED_VERSION := 4.09
FLEET_NEEDS += $(SEAWEED).fetched

$(SEAWEED).fetched: tests/fleet/seaweed.mk
	@command -v micromamba >/dev/null || \
		{ echo "the fleet tests install SeaweedFS with micromamba, which is not on the PATH" >&2; exit 1; }
	@echo "fetch SeaweedFS"
	@rm -rf $(SEAWEED)
	@micromamba create --yes --quiet --prefix '$(abspath $(SEAWEED))' --override-channels --channel conda-forge \
		seaweedfs=$(SEAWEED_VERSION) >/dev/null
	@touch $@
