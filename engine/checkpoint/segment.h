/* Segments: the files that hold saved state. A task writes at most one for each checkpoint.
 *
 * After its header a segment is a series of items, little-endian and without padding: a segment_item, then an
 * image or a patch of one key group (engine/state/image.c). */
#ifndef ENGINE_CHECKPOINT_SEGMENT_H
#define ENGINE_CHECKPOINT_SEGMENT_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "proto/checkpoint.pb-c.h"

enum {
    SEGMENT_VERSION = 1,
    SEGMENT_CHUNK_BYTES = 1 << 20, /* the most that one message carries */
    SEGMENT_NAME_BYTES = 24,
};

struct segment_item {
    uint64_t operator_hash; /* of its name, since its index differs between versions of a topology */
    uint32_t group;         /* key_groups stands for broadcast state */
    uint16_t is_patch;
    uint16_t is_sealed; /* with this header as the context */
    uint64_t size;
};

static inline uint32_t segment_slot(uint32_t key_groups, uint32_t operator_index, uint32_t group)
{
    return operator_index * (key_groups + 1) + group;
}

static inline uint64_t checkpoint_number(uint32_t attempt, uint32_t barrier)
{
    return (uint64_t)attempt << 32 | barrier;
}

uint64_t segment_hash_operator(const char *name);

/* Its name in a folder: 16 hexadecimal digits and ".seg". */
void segment_file_name(uint64_t id, char name[SEGMENT_NAME_BYTES]);
bool segment_parse_file_name(const char *name, uint64_t *id);

void segment_append_header(struct buffer *bytes);

/* Whether these are the bytes that the manifest lists. */
int segment_verify(const Spate__Segment *listed, spate_string bytes, struct error *error) MUST_CHECK;

/* Reading: each takes from the front of `rest`. */
int segment_take_header(spate_string *rest, struct error *error) MUST_CHECK;
int segment_take_item(spate_string *rest, struct segment_item *item, spate_string *content,
                      struct error *error) MUST_CHECK;

#endif
