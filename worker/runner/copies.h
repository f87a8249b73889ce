/* A worker's local copies of segments, which spare recovery the network. They are not synced and may be
 * missing or damaged; the true ones are elsewhere. These functions block. */
#ifndef WORKER_RUNNER_COPIES_H
#define WORKER_RUNNER_COPIES_H

#include "engine/checkpoint/snapshot.h"

/* A piece that cannot be written takes its copy with it. */
int copies_append(const char *folder, const struct snapshot_piece *piece, struct error *error) MUST_CHECK;

/* The copy's bytes if it is there and whole, or else NULL data. Release them with copies_unmap. */
spate_string copies_map(const char *folder, const Spate__Segment *segment);
void copies_unmap(spate_string bytes);

/* Removes every copy but these. */
void copies_prune(const char *folder, const uint64_t *kept, size_t count);

#endif
