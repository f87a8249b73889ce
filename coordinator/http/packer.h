/* Has `spate packer` plan a topology, so that not even a built-in operator's code runs in the coordinator. */
#ifndef COORDINATOR_HTTP_PACKER_H
#define COORDINATOR_HTTP_PACKER_H

#include <uv.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "proto/topology.pb-c.h"

enum {
    PACKER_MAX_BYTES = 128 << 20, /* each way */
    PACKER_PATIENCE_S = 30,
};

/* Gets a package (engine/net/package.h), or else an error. The packer is gone by then. */
typedef void packer_listener(void *context, const struct buffer *package, const struct error *error);

struct packer;

int packer_start(uv_loop_t *loop, const Spate__Source *source, packer_listener *listener, void *context,
                 struct packer **result, struct error *error) MUST_CHECK;

/* Ends it without a word to its listener. It accepts NULL. */
void packer_abandon(struct packer *packer);

#endif
