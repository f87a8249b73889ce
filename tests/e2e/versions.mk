# Builds of spate that stand for later releases: spate-speaks-2-3 speaks versions 2 to 3 of the protocol.

PROTOCOL_SOURCE := engine/net/protocol.c

e2e: $(BUILD)/spate-speaks-1-2 $(BUILD)/spate-speaks-2-3

$(BUILD)/spate-speaks-%: $(CLI_OBJECTS) $(OBJECTS) | $(BUILD)/$(SOLVER)
	@echo "link $@"
	@$(LINK) $(PREPROCESS) -DPROTOCOL_OLDEST_VERSION=$(subst -, -DPROTOCOL_VERSION=,$*) -o $@ $(PROTOCOL_SOURCE) \
		$(filter-out $(call objects_of,$(PROTOCOL_SOURCE)),$^) $(LDLIBS)
