/* A package is a planned topology with its libraries and files: a packed ToCoordinator that submits it. */
#ifndef ENGINE_NET_PACKAGE_H
#define ENGINE_NET_PACKAGE_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "proto/control.pb-c.h"

void package_write(Spate__Request__Submit *submit, struct buffer *bytes);

/* Sets the source and the graph, which the caller frees, and nothing else. */
int package_read(const struct buffer *bytes, Spate__Request__Submit *submit, struct error *error) MUST_CHECK;

#endif
