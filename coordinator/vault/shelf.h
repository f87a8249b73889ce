/* A shelf: a folder of manifests and the segments that they list. A topology's checkpoints are one, and so is
 * each savepoint. docs/formats.md describes the files. These functions block.
 * A folder may be in any storage, where a function takes one. */
#ifndef COORDINATOR_VAULT_SHELF_H
#define COORDINATOR_VAULT_SHELF_H

#include "engine/checkpoint/parts.h"
#include "engine/checkpoint/snapshot.h"
#include "proto/job.pb-c.h"

enum {
    MANIFEST_VERSION = 1
};

/* The caller frees these. Manifests sort by name as they do by number. */
char *shelf_segment_path(const char *folder, uint64_t segment);
char *shelf_manifest_path(const char *folder, uint64_t number);
char *shelf_landmark(const char *folder);

/* Also for what an unfinished write has left. */
bool shelf_parse_manifest_name(const char *name, uint64_t *number);

/* The numbers of the manifests, or the ids of the segments, in rising order. A missing folder has none. */
struct shelf_listing {
    uint64_t *manifests, *segments;
    size_t manifest_count, segment_count;
};

int shelf_list(struct storage *storage, const char *folder, struct shelf_listing *listing,
               struct error *error) MUST_CHECK;
void shelf_listing_fini(struct shelf_listing *listing);

/* Atomic and durable. */
int shelf_write_manifest(struct storage *storage, const char *path, const Spate__Checkpoint *checkpoint,
                         struct error *error) MUST_CHECK;
int shelf_read_manifest(struct storage *storage, const char *path, Spate__Checkpoint **checkpoint,
                        struct error *error) MUST_CHECK;

/* The two latest manifests that can be read; either may be NULL. `damage` says why a later one cannot. */
struct shelf_top {
    Spate__Checkpoint *latest, *earlier;
    uint64_t latest_number; /* in its name */
    struct error damage;
};

/* With the `record` of the job that wrote them, it passes over those that the job has gone on without. */
int shelf_read_top(struct storage *storage, const char *folder, const Spate__JobRecord *record,
                   struct shelf_top *top, struct error *error) MUST_CHECK;
void shelf_top_fini(struct shelf_top *top);

int shelf_sync_segment(const char *folder, uint64_t segment, struct error *error) MUST_CHECK;

/* Makes the folder, with the landmark that runners look for. */
int shelf_prepare(struct storage *storage, const char *folder, struct error *error) MUST_CHECK;

/* Copies the checkpoint under this number, with `board`, or if that is NULL the one in `from`. Segments are
 * linked where they can be. The manifest comes last. */
int shelf_copy(struct storage *storage, const char *from, const Spate__Checkpoint *checkpoint,
               const Spate__Board *board, const char *to, uint64_t number, struct error *error) MUST_CHECK;

/* For a folder that nobody else writes to. The second leaves only the board. */
void shelf_remove_other_manifests(const char *folder, uint64_t kept);
void shelf_clear(const char *folder);

#endif
