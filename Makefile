# make            builds build/spate
# make unit       runs the Check suites; ONLY=text picks those whose path contains the text
# SANITIZE=address,undefined or SANITIZE=thread builds in a folder of its own; WERROR=1 makes warnings errors.

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
LIBRARIES := libuv libzmq libprotobuf-c libcrypto yaml-0.1 jansson sqlite3 libxxhash

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PREPROCESS := -std=c11 -D_GNU_SOURCE -I. -Iinclude -isystem $(BUILD)/generated \
	$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null) $(CPPFLAGS)
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) $(SANITIZER) -pthread -fvisibility=hidden $(CFLAGS) -MD -MP
# -rdynamic lets operator libraries find the functions of spate.h, the only ones that are not hidden.
LINK = $(CC) $(SANITIZER) -pthread -rdynamic $(CFLAGS) $(LDFLAGS)
LDLIBS += -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm -ldl

sources_in = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

PROTOS := $(wildcard proto/*.proto)
GENERATED := $(PROTOS:%.proto=$(BUILD)/generated/%.pb-c.c)
OBJECTS := $(call objects_of,$(call sources_in,engine operators worker coordinator,*.c)) $(GENERATED:.c=.o)
CLI_OBJECTS := $(call objects_of,$(call sources_in,cli,*.c))
SUPPORT_OBJECTS := $(call objects_of,$(call sources_in,tests/support,*.c))
SUITES := $(patsubst %.c,$(BUILD)/%,$(call sources_in,tests,*_test.c))
TEST_LIBRARIES := $(patsubst %.c,$(BUILD)/%.so,$(call sources_in,tests/libraries,*.c))

.PHONY: all unit clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/spate

$(BUILD)/spate: $(CLI_OBJECTS) $(OBJECTS)
	@echo "link $@"
	@$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/generated/%.pb-c.c: %.proto $(PROTOS)
	@mkdir -p $(@D)
	@protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c | $(GENERATED)
	@$(COMPILE) -c -o $@ $<

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	@echo "cc $<"
	@mkdir -p $(@D)
	@$(COMPILE) -c -o $@ $<

# Operator libraries see spate.h alone, as a user's do.
$(BUILD)/%.so: %.c include/spate.h
	@mkdir -p $(@D)
	@$(CC) -std=c11 -Iinclude $(WARNINGS) $(SANITIZER) $(CFLAGS) -shared -fPIC -o $@ $<

$(BUILD)/libtest.a: $(OBJECTS) $(SUPPORT_OBJECTS)
	@rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/tests/%_test: $(BUILD)/objects/tests/%_test.o $(BUILD)/libtest.a | $(TEST_LIBRARIES)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LDLIBS) $(shell pkg-config --libs check)

unit: $(foreach suite,$(SUITES),$(if $(findstring $(or $(ONLY),/),$(suite)),$(suite)))
	@status=0; for suite in $^; do SPATE_BUILD=$(abspath $(BUILD)) $$suite || status=1; done; exit $$status

clean:
	rm -rf build

-include $(call sources_in,$(BUILD)/objects $(BUILD)/generated,*.d)
