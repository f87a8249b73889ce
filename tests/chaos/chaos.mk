# make chaos      kills, freezes and cuts off the processes of a cluster while it rescales, and compares its
#                 output with that of an undisturbed run; FAULTS=200 is how many, and SEED=n picks them

FAULTS ?= 200

.PHONY: chaos

chaos:
	@$(PACKAGES) install build chaos
	@$(MAKE) $(IN_PARALLEL) all
	@$(TEST_ENVIRONMENT) $(PYTHON) -B -m tests.chaos.chaos --faults $(FAULTS) $(if $(SEED),--seed $(SEED))
