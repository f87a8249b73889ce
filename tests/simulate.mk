# The simulator. docs/simulator.md describes it.

SEED ?= 1
SEEDS ?= 100000
SIMULATOR := tests/coordinator/job/simulation_test

.PHONY: simulate mutate

simulate: $(BUILD)/$(SIMULATOR)
	@CK_TIMEOUT_MULTIPLIER=0 SPATE_SEED='$(SEED)' SPATE_SEEDS='$(SEEDS)' $<

# A mutated object comes before the archive, so the linker leaves the original out.
mutate: $(BUILD)/$(SIMULATOR)
	@$(PYTHON) -B tests/mutation/mutate.py --only='$(ONLY)' --original='$<' \
		--compile='$(CC) $(PREPROCESS) $(SANITIZER) -pthread -w -O1' \
		--link='$(LINK) $(BUILD)/objects/$(SIMULATOR).o' \
		--libraries='$(BUILD)/libtest.a $(LDLIBS) $(shell pkg-config --libs check)'
