/* A shelf: a folder of manifests and the segments that they list. A topology's checkpoints are one, and so is
 * each savepoint. docs/formats.md describes the files. These functions block. */
#ifndef COORDINATOR_VAULT_SHELF_H
#define COORDINATOR_VAULT_SHELF_H

#include "engine/checkpoint/snapshot.h"

enum {
    MANIFEST_VERSION = 1
};

/* The caller frees these. Manifests sort by name as they do by number. */
char *shelf_segment_path(const char *folder, uint64_t segment);
char *shelf_manifest_path(const char *folder, uint64_t number);

/* The numbers of the manifests, or the ids of the segments, in rising order. A missing folder has none. */
struct shelf_listing {
    uint64_t *manifests, *segments;
    size_t manifest_count, segment_count;
};

int shelf_list(const char *folder, struct shelf_listing *listing, struct error *error) MUST_CHECK;
void shelf_listing_fini(struct shelf_listing *listing);

/* Atomic and durable. */
int shelf_write_manifest(const char *path, const Spate__Checkpoint *checkpoint,
                         struct error *error) MUST_CHECK;
int shelf_read_manifest(const char *path, Spate__Checkpoint **checkpoint, struct error *error) MUST_CHECK;

/* The two latest manifests that can be read; either may be NULL. `damage` says why a later one cannot. */
struct shelf_top {
    Spate__Checkpoint *latest, *earlier;
    struct error damage;
};

int shelf_read_top(const char *folder, struct shelf_top *top, struct error *error) MUST_CHECK;
void shelf_top_fini(struct shelf_top *top);

int shelf_sync_segment(const char *folder, uint64_t segment, struct error *error) MUST_CHECK;

/* Makes the checkpoint, whose segments are in `from`, the only manifest in `to`, under this number. Segments
 * are linked where they can be, and copied where not. */
int shelf_copy(const char *from, const Spate__Checkpoint *checkpoint, const char *to, uint64_t number,
               struct error *error) MUST_CHECK;

#endif
