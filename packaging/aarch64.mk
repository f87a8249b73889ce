# make test-aarch64  cross-builds spate and the engine's suites, and runs those under qemu-user
#                    ONLY=text picks other suites, and ONLY=tests all of them

AARCH64 := $(BUILD)/aarch64
SYSROOT := $(abspath $(AARCH64)/sysroot)
SYSROOT_PACKAGES = $(filter lib% %-dev check,$(shell $(PACKAGES) list build unit))
SYSROOT_LIBRARIES := $(SYSROOT)/lib/aarch64-linux-gnu:$(SYSROOT)/usr/lib/aarch64-linux-gnu
# qemu-user has no seccomp, so the suites that start the sandbox are only built.
SANDBOXED_SUITES = $(patsubst %.c,$(AARCH64)/%,$(wildcard tests/engine/sandbox/*_test.c))

.PHONY: test-aarch64

test-aarch64:
	@$(PACKAGES) install build aarch64
	@[ "$$(cat $(SYSROOT)/packages 2>/dev/null)" = '$(SYSROOT_PACKAGES)' ] || \
		{ packaging/sysroot.sh arm64 $(SYSROOT) $(SYSROOT_PACKAGES) && echo '$(SYSROOT_PACKAGES)' >$(SYSROOT)/packages; }
	@PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) CK_TIMEOUT_MULTIPLIER=20 \
		PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(SYSROOT)/usr/share/pkgconfig \
		$(MAKE) $(IN_PARALLEL) --keep-going BUILD=$(AARCH64) AR=aarch64-linux-gnu-ar \
		CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' LDFLAGS=-Wl,-rpath-link,$(SYSROOT_LIBRARIES) \
		EMULATOR='qemu-aarch64 -L $(SYSROOT)' ONLY='$(or $(ONLY),tests/engine)' EXCEPT='$(SANDBOXED_SUITES)' \
		unit $(AARCH64)/spate $(SANDBOXED_SUITES)
