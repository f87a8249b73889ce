# make test-fleet  runs clusters whose hosts are network namespaces, with a real etcd and object store;
#                  ONLY=text picks the tests whose name contains the text
# make bench-failover  measures how soon a standby takes over, and fails if that is more than 5 s

FLEET_JOBS ?= 4

include tests/fleet/seaweed.mk

FLEET_NEEDS += $(BUILD)/tests/fleet/etcd_store

# A Check suite that needs a server, so a test of pytest runs it.
$(BUILD)/objects/tests/fleet/etcd_store.o: | needs-unit
$(BUILD)/tests/fleet/etcd_store: $(BUILD)/objects/tests/fleet/etcd_store.o $(BUILD)/libtest.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) $(shell pkg-config --libs check)

.PHONY: test-fleet bench-failover

test-fleet:
	@$(PACKAGES) install build unit chaos fleet
	@$(MAKE) $(IN_PARALLEL) all $(TEST_LIBRARIES) $(FLEET_NEEDS)
	@$(TEST_ENVIRONMENT) $(PYTHON) -B -m tests.fleet.isolated -n $(FLEET_JOBS) tests/fleet \
		$(if $(ONLY),-k '$(ONLY)')

bench-failover:
	@$(PACKAGES) install build unit chaos fleet
	@$(MAKE) $(IN_PARALLEL) all $(FLEET_NEEDS)
	@$(TEST_ENVIRONMENT) $(PYTHON) -B -m tests.fleet.isolated -s tests/fleet/failover_time.py
