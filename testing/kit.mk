# What is installed beside the program, laid out in $(BUILD) as it is under PREFIX, and installing it.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define SPATE_VERSION "\(.*\)"/\1/p' cli/main.c)
OBJCOPY ?= objcopy
KIT_FILES := lib/libspate_test.a lib/pkgconfig/spate.pc lib/pkgconfig/spate-test.pc
MANUAL_FILES := share/man/man1/spate.1 share/bash-completion/completions/spate share/zsh/site-functions/_spate \
	share/fish/vendor_completions.d/spate.fish
SYSTEMD_FILES := lib/systemd/system/spate-coordinator.service lib/systemd/system/spate-worker.service \
	lib/sysusers.d/spate.conf
KIT_FILES += $(MANUAL_FILES) $(SYSTEMD_FILES)
KIT_LIBRARIES := libprotobuf-c yaml-0.1 libxxhash jansson libcrypto libpcre2-8 gmp
KIT_OBJECTS := $(TESTING_OBJECTS) $(call objects_of,$(call sources_in,engine/operator engine/topology,*.c))
ROOT = '$(subst ','\'',$(DESTDIR)$(PREFIX))'

.PHONY: kit install uninstall

all e2e: kit
kit: $(KIT_FILES:%=$(BUILD)/%) | $(BUILD)/include

$(BUILD)/include:
	@mkdir -p $(@D)
	@ln -sfnr include $@

# One object with what the harness needs of the engine. Only the functions of the headers stay global, so that
# no name of the engine's can clash with an author's.
$(BUILD)/lib/libspate_test.a: $(KIT_OBJECTS) $(OBJECTS)
	@echo "link $@"
	@mkdir -p $(@D)
	@rm -f $@ $(BUILD)/engine.a && $(AR) rcsT $(BUILD)/engine.a $(OBJECTS)
	@$(CC) -r -nostdlib -o $(BUILD)/spate_test.o $(KIT_OBJECTS) $(BUILD)/engine.a
	@$(OBJCOPY) --strip-debug --localize-hidden $(BUILD)/spate_test.o
	@$(AR) rcs $@ $(BUILD)/spate_test.o

$(BUILD)/lib/pkgconfig/%.pc: testing/%.pc.in testing/kit.mk cli/main.c
	@mkdir -p $(@D)
	@sed -e 's/@VERSION@/$(VERSION)/' -e 's/@LIBRARIES@/$(KIT_LIBRARIES)/' -e 's/@SANITIZER@/$(SANITIZER)/' $< >$@

$(BUILD)/share/man/%: FORM := man
$(BUILD)/share/bash-completion/%: FORM := bash
$(BUILD)/share/zsh/%: FORM := zsh
$(BUILD)/share/fish/%: FORM := fish
$(MANUAL_FILES:%=$(BUILD)/%): $(BUILD)/spate
	@mkdir -p $(@D)
	@$(EMULATOR) $< manual $(FORM) >$@

$(BUILD)/lib/systemd/system/%: conf/systemd/%
	@install -D -m 644 $< $@

$(BUILD)/lib/sysusers.d/%: conf/systemd/%
	@install -D -m 644 $< $@

install: all
	install -D -m 755 $(BUILD)/spate $(ROOT)/bin/spate
	install -D -m 644 $(BUILD)/$(SOLVER) $(ROOT)/$(SOLVER)
	@for file in $(HEADERS) $(KIT_FILES); do install -v -D -m 644 $(BUILD)/$$file $(ROOT)/$$file || exit; done

uninstall:
	@for file in bin/spate $(SOLVER) $(HEADERS) $(KIT_FILES); do rm -v -f $(ROOT)/$$file || exit; done
	@[ ! -d $(ROOT)/lib/spate ] || rmdir --ignore-fail-on-non-empty $(ROOT)/lib/spate
	@[ ! -d $(ROOT)/include/spate ] || rmdir --ignore-fail-on-non-empty $(ROOT)/include/spate

# The assembler reads these, so the compiler does not list them.
$(BUILD)/objects/cli/new.o: $(call sources_in,cli/templates,*.in)
