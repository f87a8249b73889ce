/* A publication removes only files that the one before it saw. Those are older than the barrier in between,
 * so they are in its checkpoint or will never be in any. And since every task has answered that barrier, no
 * later coordinator had taken over when they were seen: one that is deposed and wakes up late cannot remove
 * what its successor has written. */
#include "coordinator/vault/depot.h"

#include <xxhash.h>

#include "coordinator/vault/board_file.h"
#include "engine/base/protobuf.h"

/* What a topology's latest publication has left for the next. */
struct memo {
    uint64_t topology;
    struct storage_listing seen;
    uint64_t board_digest;
};

struct depot {
    struct vault *vault;
    vault_published *on_published;
    void *context;
    struct memo *memos;
    size_t memo_count;
};

struct publication {
    struct depot *depot;
    struct memo memo;
    char *shelf;
    Spate__Checkpoint *checkpoint, *previous;
    Spate__Board *board; /* NULL if it has not changed */
};

struct clearing {
    char *shelf;
    char *own_shelf; /* in the coordinator's folder, if it may still hold checkpoints from before; or NULL */
    char **names;
    size_t count;
};

struct depot *depot_new(struct vault *vault, vault_published *on_published, void *context)
{
    struct depot *depot = memory_new(1, sizeof *depot);
    *depot = (struct depot){.vault = vault, .on_published = on_published, .context = context};
    return depot;
}

void depot_free(struct depot *depot)
{
    if (!depot)
        return;
    for (size_t i = 0; i < depot->memo_count; i++)
        storage_listing_fini(&depot->memos[i].seen);
    free(depot->memos);
    free(depot);
}

static struct memo *find_memo(const struct depot *depot, uint64_t topology)
{
    for (size_t i = 0; i < depot->memo_count; i++) {
        if (depot->memos[i].topology == topology)
            return &depot->memos[i];
    }
    return NULL;
}

void depot_forget(struct depot *depot, uint64_t topology)
{
    struct memo *memo = find_memo(depot, topology);
    if (!memo)
        return;
    storage_listing_fini(&memo->seen);
    ARRAY_REMOVE(depot->memos, depot->memo_count, (size_t)(memo - depot->memos));
}

/* ---- Removing ---- */

static bool is_outdated(const struct publication *publication, const char *name)
{
    const Spate__Checkpoint *latest = publication->checkpoint, *previous = publication->previous;
    uint64_t number;
    if (part_parse_name(name, &number))
        return !checkpoint_lists_segment(latest, number) && !checkpoint_lists_segment(previous, number);
    return shelf_parse_manifest_name(name, &number) && number != checkpoint_number_of(latest) &&
           (!previous || number != checkpoint_number_of(previous));
}

static int clear(struct storage *storage, void *data, struct error *error)
{
    const struct clearing *clearing = data;
    if (clearing->own_shelf)
        shelf_clear(clearing->own_shelf);
    int status = 0;
    for (size_t i = 0; i < clearing->count && status == 0; i++) {
        char *address = string_format("%s/%s", clearing->shelf, clearing->names[i]);
        status = storage_remove(storage, address, error);
        free(address);
    }
    return status;
}

static void clearing_free(void *data)
{
    struct clearing *clearing = data;
    for (size_t i = 0; i < clearing->count; i++)
        free(clearing->names[i]);
    free(clearing->names);
    free(clearing->shelf);
    free(clearing->own_shelf);
    free(clearing);
}

/* What cannot be removed now is seen again later. */
static void begin_clearing(struct publication *publication, const struct memo *earlier)
{
    struct vault *vault = publication->depot->vault;
    uint64_t topology = publication->memo.topology;
    struct clearing *clearing = memory_new(1, sizeof *clearing);
    clearing->shelf = string_copy(publication->shelf);
    clearing->own_shelf = earlier ? NULL : vault_shelf_in(vault_folder(vault), topology);
    for (size_t i = 0; earlier && i < earlier->seen.count; i++) {
        const char *name = earlier->seen.entries[i].name;
        if (is_outdated(publication, name) && storage_listing_find(&publication->memo.seen, name))
            *ARRAY_PUSH(clearing->names, clearing->count) = string_copy(name);
    }
    errand_detach(vault_send(
        vault, (struct errand_order){
                   .lane = topology, .data = clearing, .work = clear, .free_data = clearing_free}));
}

/* ---- Publishing ---- */

static int check_new_segments(const struct publication *publication, struct error *error)
{
    for (size_t i = 0; i < publication->checkpoint->n_segments; i++) {
        const Spate__Segment *segment = publication->checkpoint->segments[i];
        uint64_t count;
        if (!checkpoint_lists_segment(publication->previous, segment->id) &&
            parts_count(publication->shelf, &publication->memo.seen, segment, &count, error)) {
            error_prefix(error, "some of the state did not reach the storage");
            return ERROR_FAILED;
        }
    }
    return 0;
}

static int publish(struct storage *storage, void *data, struct error *error)
{
    struct publication *publication = data;
    char *address = shelf_manifest_path(publication->shelf, checkpoint_number_of(publication->checkpoint));
    int status =
        storage_list(storage, publication->shelf, &publication->memo.seen, error) ||
        check_new_segments(publication, error) ||
        (publication->board && board_file_write(storage, publication->shelf, publication->board, error)) ||
        shelf_write_manifest(storage, address, publication->checkpoint, error);
    free(address);
    return status;
}

static void conclude(void *data, const struct error *error)
{
    struct publication *publication = data;
    struct depot *depot = publication->depot;
    uint64_t topology = publication->memo.topology;
    if (!error) {
        begin_clearing(publication, find_memo(depot, topology));
        depot_forget(depot, topology);
        *ARRAY_PUSH(depot->memos, depot->memo_count) = publication->memo;
        publication->memo.seen = (struct storage_listing){0};
    }
    depot->on_published(depot->context, topology, error);
}

static void publication_free(void *data)
{
    struct publication *publication = data;
    storage_listing_fini(&publication->memo.seen);
    checkpoint_free(publication->checkpoint);
    checkpoint_free(publication->previous);
    protobuf_free(publication->board);
    free(publication->shelf);
    free(publication);
}

static uint64_t digest_of(const Spate__Board *board)
{
    if (!board || board->n_notices == 0)
        return 0;
    struct buffer bytes = {0};
    protobuf_append(&bytes, &board->base);
    uint64_t digest = XXH3_64bits(bytes.data, bytes.size);
    buffer_fini(&bytes);
    return digest;
}

void depot_publish(struct depot *depot, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous, const Spate__Board *board)
{
    struct publication *publication = memory_new(1, sizeof *publication);
    *publication = (struct publication){.depot = depot,
                                        .memo = {.topology = topology, .board_digest = digest_of(board)},
                                        .shelf = vault_shelf(depot->vault, topology),
                                        .checkpoint = checkpoint_copy(checkpoint),
                                        .previous = checkpoint_copy(previous)};
    const struct memo *earlier = find_memo(depot, topology);
    if (board && publication->memo.board_digest != (earlier ? earlier->board_digest : 0))
        publication->board = protobuf_copy(&board->base);
    /* A write that seems to have failed may yet land, so it is repeated until it is known to have. */
    char *landmark = shelf_landmark(publication->shelf);
    errand_detach(vault_send(
        depot->vault, (struct errand_order){.lane = topology,
                                            .storage = {.patience = STORAGE_ENDLESS, .landmark = landmark},
                                            .data = publication,
                                            .work = publish,
                                            .free_data = publication_free,
                                            .conclude = conclude}));
    free(landmark);
}
