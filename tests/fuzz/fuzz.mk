# make fuzz       runs each libFuzzer target for SECONDS=300 of CPU time; ONLY=NAME picks one

FUZZ := $(BUILD)/fuzz
FUZZ_TARGETS := $(or $(ONLY),$(notdir $(wildcard tests/fuzz/seeds/*)))
SECONDS = 300
# Only these are instrumented. What else they need comes from the ordinary build.
FUZZED := $(call sources_in,engine/data engine/expr engine/named engine/ndn operators/formats,*.c) \
	$(addprefix engine/base/,buffer.c memory.c pool.c units.c) engine/config/fields.c engine/crypto/punctuation.c \
	engine/task/wire.c
# Clang 14 does not define the macro by which the pool knows that it must not recycle.
FUZZ_FLAGS := -O1 -g -pthread -fsanitize=address,undefined -fno-sanitize-recover=all -D__SANITIZE_ADDRESS__

.PHONY: fuzz

fuzz:
	@$(PACKAGES) install build unit fuzz
	@$(MAKE) $(IN_PARALLEL) $(FUZZ_TARGETS:%=$(FUZZ)/%_fuzzer) $(FUZZ)/expression.words
	@for name in $(FUZZ_TARGETS); do \
		echo "fuzz $$name"; mkdir -p $(FUZZ)/corpus/$$name; words=$(FUZZ)/$$name.words; \
		SPATE_FUZZ_SECONDS='$(SECONDS)' $(FUZZ)/$${name}_fuzzer -verbosity=0 -print_final_stats=1 -max_len=2048 \
			-timeout=60 -artifact_prefix=$(FUZZ)/$$name- $$([ ! -e $$words ] || echo -dict=$$words) \
			$(FUZZ)/corpus/$$name tests/fuzz/seeds/$$name || exit; \
	done

$(FUZZ)/objects/%.o: %.c | $(GENERATED)
	@echo "cc $<"
	@mkdir -p $(@D)
	@clang $(PREPROCESS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(FUZZ)/%_fuzzer: $(FUZZ)/objects/tests/fuzz/%.o $(call objects_of,tests/fuzz/fuzz.c) \
		$(FUZZED:%.c=$(FUZZ)/objects/%.o) $(BUILD)/libtest.a
	@echo "link $@"
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS) $(shell pkg-config --libs check)

$(FUZZ)/expression.words: docs/expressions.md
	@mkdir -p $(@D)
	@grep -o '`[a-z_0-9]\+[( `]' $< | tr -d '`' | sort -u | sed 's/.*/"&"/' >$@

-include $(call sources_in,$(FUZZ)/objects,*.d)
