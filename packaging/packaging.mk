include packaging/aarch64.mk
